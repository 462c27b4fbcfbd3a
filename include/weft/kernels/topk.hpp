#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "weft/core/array.hpp"
#include "weft/core/parallel.hpp"
#include "weft/kernels/map.hpp"
#include "weft/simd/convert.hpp"

// The k best of each row. Values become integer keys, and the maxima of interleaved groups of keys give a threshold
// that few more than k pass. Only those few are sorted.

namespace weft::detail::inline WEFT_ISA {

/// Selects among the keys of one row after another, for one thread.
template <class Key>
class Selector {
 public:
  using P = simd::Pack<Key>;
  static constexpr Index n = simd::lanes<Key>;

  struct Candidate {
    Key key;
    Index position;

    /// Whether this one ranks first.
    bool operator<(const Candidate& other) const {
      return (key > other.key) | ((key == other.key) & (position < other.position));
    }
  };

  Selector(Scratch& scratch, Index length, Index k)
      : length_(length),
        k_(k),
        groups_(round_up(lesser(2 * k, length), n)),
        keys_(scratch.take<Key>(round_up(length, n))),
        peaks_(scratch.take<Key>(groups_)),
        candidates_(scratch.take<Candidate>(length)) {}

  /// To be filled up to whole vectors, with the lowest Key as padding.
  Key* keys() const { return keys_; }

  /// The k largest keys in order, and the earlier of two equal ones first.
  WEFT_NOINLINE const Candidate* select() const {
    const Index count = collect(threshold());
    if (count <= few) return sort_by_counting(count);
    std::nth_element(candidates_, candidates_ + k_ - 1, candidates_ + count);
    std::sort(candidates_, candidates_ + k_);
    return candidates_;
  }

 private:
  /// Up to so many keys, comparing all pairs in vectors beats a sort's mispredicted branches.
  static constexpr Index few = 16 * n;

  /// How many of `count` keys, padded to whole vectors, exceed `key`, or equal it before position `before`.
  WEFT_INLINE static Index rank_of(Key key, const Key* keys, Index count, Index before) {
    P ranks{};
    P positions = simd::lane_numbers<Key>();
    for (Index at = 0; at < count; at += n, positions = positions + simd::like<P>(n)) {
      const P others = simd::load(keys + at);
      const auto ahead =
          (others > simd::splat(key)) | ((others == simd::splat(key)) & (positions < simd::like<P>(before)));
      ranks = ranks - P{ahead.raw};
    }
    return simd::sum_lanes(ranks);
  }

  /// A key that at least k keys reach.
  Key threshold() const {
    if (groups_ >= length_) return std::numeric_limits<Key>::lowest();
    for (Index group = 0; group < groups_; group += n) {
      P peak = simd::load(keys_ + group);
      for (Index at = group + groups_; at < length_; at += groups_) peak = simd::at_least(peak, simd::load(keys_ + at));
      simd::store(peaks_ + group, peak);
    }
    if (groups_ > few) {
      std::nth_element(peaks_, peaks_ + groups_ - k_, peaks_ + groups_);
      return peaks_[groups_ - k_];
    }
    Key ranked[few];
    for (Index at = 0; at < groups_; ++at) ranked[rank_of(peaks_[at], peaks_, groups_, at)] = peaks_[at];
    return ranked[k_ - 1];
  }

  Index collect(Key least) const {
    Index count = 0;
    for (Index at = 0; at < length_; at += n) {
      auto passing = simd::load(keys_ + at) >= simd::splat(least);
      for (Index lane = simd::first_lane(passing); lane < n && at + lane < length_; lane = simd::first_lane(passing)) {
        candidates_[count++] = {keys_[at + lane], at + lane};
        passing = passing & (simd::lane_numbers<Key>() > simd::like<P>(lane));
      }
    }
    return count;
  }

  const Candidate* sort_by_counting(Index count) const {
    Index positions[few];
    simd::store(keys_ + round_up(count, n) - n, simd::splat(std::numeric_limits<Key>::lowest()));
    for (Index at = 0; at < count; ++at) {
      keys_[at] = candidates_[at].key;
      positions[at] = candidates_[at].position;
    }
    for (Index at = 0; at < count; ++at) candidates_[rank_of(keys_[at], keys_, count, at)] = {keys_[at], positions[at]};
    return candidates_;
  }

  Index length_;
  Index k_;
  Index groups_;
  Key* keys_;
  Key* peaks_;
  Candidate* candidates_;
};

/// Signed integers in the order of the elements, where NaN is the largest and the two zeros are equal.
template <class Key, class T, class Lanes>
WEFT_INLINE simd::Pack<Key> order_keys(Lanes x) {
  using P = simd::Pack<Key>;
  using Limits = std::numeric_limits<Key>;
  if constexpr (is_floating(dtype_v<T>)) {
    const P bits = simd::bits_as<Key>(x);
    const P size = {bits.raw & (Limits::max)()};
    return simd::select(simd::is_nan(x), simd::splat((Limits::max)()), simd::select(bits < P{}, -size, size));
  } else if constexpr (is_unsigned(dtype_v<T>) && sizeof(T) == sizeof(Key)) {
    return simd::bits_as<Key>(x) + simd::splat(Limits::lowest());
  } else {
    return simd::convert<Key, T>(x);
  }
}

/// `values` and `positions` are row-major, of x's shape but with extent `k` on `axis`, and not empty.
template <class T>
WEFT_NOINLINE void topk(T* values, Index* positions, const Array& x, std::size_t axis, Index k, bool largest) {
  using Key = std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t>;
  using P = simd::Pack<Key>;
  Scratch scratch;
  const Array dense = dense_in_order<T>(scratch, x, moving_axis(x.rank(), axis, x.rank() - 1));
  const Index length = x.shape()[axis];
  const Index inner = x.shape().part(axis + 1, x.rank()).product();
  const Index rows = x.count() / length;
  parallel_for(rows, static_cast<double>(rows * (length + 200 * k)) / 4, [&](Index begin, Index end) {
    Scratch local;
    const Selector<Key> selector(local, length, k);
    const P reversal = simd::like<P>(largest ? 0 : -1);
    const P padding = simd::splat(std::numeric_limits<Key>::lowest());
    for (Index row = begin; row < end; ++row) {
      const T* from = dense.as<const T>() + row * length;
      simd::for_each_vector<P::size>(length, [=, keys = selector.keys()](Index at, auto count) WEFT_INLINE_LAMBDA {
        const P ordered = order_keys<Key, T>(simd::load_elements<T, P::size>(from + at, count));
        simd::store(keys + at, simd::keep_first(P{ordered.raw ^ reversal.raw}, count, padding));
      });
      const auto* best = selector.select();
      const Index first = row / inner * k * inner + row % inner;
      for (Index place = 0; place < k; ++place) {
        positions[first + place * inner] = best[place].position;
        values[first + place * inner] = from[best[place].position];
      }
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA
