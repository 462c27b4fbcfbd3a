#pragma once

#include <cstddef>

#include "weft/core/scratch.hpp"
#include "weft/simd/memory.hpp"
#include "weft/simd/permute.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Picks the same positions out of many lines, a vector at a time. Where a vector's positions lie close together, it
/// loads a few windows of the line and permutes them.
template <class T>
class LinePicker {
  using Words = simd::PermuteWords<T>;
  using Word = typename Words::Value;

 public:
  static constexpr Index n = sizeof(Words) / sizeof(T);

  LinePicker() = default;

  /// `positions` has `n` numbers for each of the `vectors`, all less than `length`.
  LinePicker(Scratch& scratch, const Index* positions, Index vectors, Index length)
      : positions_(positions),
        starts_(scratch.take<Index>(vectors)),
        sources_(scratch.take<Word>(vectors * Index{Words::size})),
        length_(length) {
    for (Index vector = 0; vector < vectors; ++vector) {
      const Index* wanted = positions + vector * n;
      Index least = greater(0, length - n);
      for (Index lane = 0; lane < n; ++lane) least = lesser(least, wanted[lane]);
      starts_[vector] = least;
      for (Index lane = 0; lane < n; ++lane) {
        const Index window = (wanted[lane] - least) / n;
        const Index place = window * n + wanted[lane] - (window == 0 ? least : window_start(least, window));
        windows_ = greater(windows_, window + 1);
        for (Index word = 0; word < words_in_lane; ++word) {
          sources_[(vector * n + lane) * words_in_lane + word] = static_cast<Word>(place * words_in_lane + word);
        }
      }
    }
  }

  /// Calls `body(pick)`, where `pick(vector)` gives that vector of `line`, in the quickest way that applies.
  template <class Body>
  WEFT_INLINE void read(const T* line, Body body) const {
    const LinePicker self = *this;  // a local copy stays in registers
    if constexpr (simd::has_permute) {
      if (length_ < n) {
        const auto all = simd::load<T, n>(line, length_);
        return body([&](Index vector) WEFT_INLINE_LAMBDA { return simd::permute_words(all, self.sources(vector)); });
      }
      if (windows_ == 1) {
        return body([&](Index vector) WEFT_INLINE_LAMBDA {
          return simd::permute_words(simd::load<T, n>(line + self.starts_[vector]), self.sources(vector));
        });
      }
      if (windows_ <= most_windows)
        return body([&](Index vector) WEFT_INLINE_LAMBDA { return self.blend(line, vector); });
    }
    body([&](Index vector) WEFT_INLINE_LAMBDA {
      simd::Pack<T, n> picked{};
      WEFT_UNROLL
      for (Index lane = 0; lane < n; ++lane) {
        picked.raw[lane] = simd::load_one(line + self.positions_[vector * n + lane]);
      }
      return picked;
    });
  }

 private:
  static constexpr Index words_in_lane = Index{Words::size} / n;
  /// With more, loading each lane by itself is quicker.
  static constexpr Index most_windows = n / 2;

  WEFT_INLINE Index window_start(Index first, Index window) const { return lesser(first + window * n, length_ - n); }
  WEFT_INLINE Words sources(Index vector) const {
    return simd::load<Word, Words::size>(sources_ + vector * Index{Words::size});
  }

  WEFT_INLINE simd::Pack<T, n> blend(const T* line, Index vector) const {
    const Words wanted = sources(vector);
    const Words within = {wanted.raw & static_cast<Word>(Words::size - 1)};
    const auto from_window = [&](Index window) WEFT_INLINE_LAMBDA {
      const auto values = simd::load<T, n>(line + window_start(starts_[vector], window));
      return simd::bits_as<Word>(simd::permute_words(values, within));
    };
    Words picked = from_window(0);
    for (Index window = 1; window < windows_; ++window) {
      picked = simd::select(wanted >= simd::like<Words>(window * Index{Words::size}), from_window(window), picked);
    }
    return simd::bits_as<T>(picked);
  }

  const Index* positions_ = nullptr;
  Index* starts_ = nullptr;
  Word* sources_ = nullptr;  ///< for each word, its place in the vector's windows laid end to end
  Index length_ = 0;
  Index windows_ = 1;
};

}  // namespace weft::detail::inline WEFT_ISA
