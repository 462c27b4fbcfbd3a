#pragma once

#include <limits>

#include "weft/kernels/conv_weights.hpp"
#include "weft/kernels/window.hpp"
#include "weft/kernels/winograd_products.hpp"
#include "weft/kernels/winograd_transforms.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Winograd's method along one axis. A stride splits the filter into phases of stride 1, whose products add up.
struct LinePhases {
  Index count;    ///< the stride
  Index taps;     ///< of the longest
  Index longest;  ///< how many have that many. The others have one less, and are zero at infinity.
  Index outputs;  ///< from one transform

  constexpr explicit LinePhases(const WindowAxis& axis)
      : count(axis.stride),
        taps(ceil_div(axis.taps, count)),
        longest(axis.taps - (taps - 1) * count),
        outputs(WinogradLine::points + 1 - taps) {}

  constexpr Index at(Index point) const { return point == WinogradLine::infinity ? longest : count; }
  /// Over all points. It is also the number of input lines that one transform reads.
  constexpr Index products() const { return WinogradLine::infinity * count + longest; }
};

/// Weights that are transformed along their first axis. Each panel of filters has a packed panel for each point and
/// phase, whose `depth` rows are the taps along the other axes and the channels, and then the energy of each such row.
template <class T>
class LineWeights {
 public:
  LineWeights(Scratch& scratch, const Filters& filters, const WindowAxis& axis)
      : filters_(filters),
        phases_(axis),
        taps_(axis.taps),
        depth_(filters.channels * filters.taps / taps_),
        panel_size_(phases_.products() * depth_ * width + padded_cols<T>(depth_)) {
    const Index last = (filters.filters - 1) / width * width;
    const Index count = last / width * panel_size_ + energies_offset(last) + padded_cols<T>(depth_);
    form_ = packed_form<T>(scratch, filters.weights, "winograd lines", axis.stride, count, [&](T* form) {
      for (Index col = 0; col < filters.filters; col += width) transform(form + col / width * panel_size_, col);
    });
  }

  /// For the panel of filters that starts at `col`.
  const T* panel(Index col, Index point) const {
    return form_ + col / width * panel_size_ + point * phases_.count * depth_ * panel_width<T>(col, filters_.filters);
  }

  /// Each row's sum of squares along the first axis, in a filter of the panel's mean shape and greatest norm.
  const T* energies(Index col) const { return panel(col, 0) + energies_offset(col); }

 private:
  using P = simd::Pack<T>;
  static constexpr Index n = simd::lanes<T>;
  static constexpr Index width = panel_cols<T>;

  Index energies_offset(Index col) const { return phases_.products() * depth_ * panel_width<T>(col, filters_.filters); }

  WEFT_NOINLINE void transform(T* to, Index col) const {
    Scratch scratch;
    const Index cols = panel_width<T>(col, filters_.filters);
    const Index size = depth_ * cols;
    T* taps = scratch.take<T>(taps_ * size);
    filters_.pack_panel_by_taps(taps, col, lesser(width, filters_.filters - col));
    for (Index point = 0; point < WinogradLine::points; ++point) {
      for (Index phase = 0; phase < phases_.at(point); ++phase, to += size) {
        const Index count = phases_.taps - (phase < phases_.longest ? 0 : 1);
        for (Index at = 0; at < size; at += n) {
          simd::store(to + at,
                      WinogradLine::transform_filter(point, taps + phase * size + at, phases_.count * size, count));
        }
      }
    }
    measure(to, taps, cols);
  }

  /// Long runs of one sign make partial sums, and their rounding errors, larger than a filter's norm suggests, if the
  /// input is alike along the run. This is the norm that would explain them, for the worst filter in each lane.
  P norm_of_partial_sums(const T* taps, Index cols) const {
    // Random signs give half of the norm on average. With a margin of 4, errors still reach twice the bound.
    constexpr Index margin = 2;
    const Index depth = phases_.count * depth_;
    P greatest{};
    for (Index col = 0; col < cols; col += n) {
      P sum{}, squares{};
      for (Index row = 0; row < taps_ * depth_; ++row) {
        sum = (row % depth % longest_winograd_sum == 0 ? P{} : sum) + simd::load(taps + row * cols + col);
        squares = simd::mul_add(sum, sum, squares);
      }
      greatest = simd::maximum(greatest, squares);
    }
    return greatest / simd::splat(static_cast<T>(margin * lesser(depth, longest_winograd_sum)));
  }

  /// Squares that underflow count as the least normal number, so that no energy is ever too low.
  void measure(T* energies, T* taps, Index cols) const {
    P greatest = norm_of_partial_sums(taps, cols);
    P norms[tile_vectors] = {};
    for (Index at = 0; at < depth_ * cols; at += n) {
      P energy = simd::splat((std::numeric_limits<T>::min)());
      for (Index tap = 0; tap < taps_; ++tap) {
        const P weight = simd::load(taps + tap * depth_ * cols + at);
        energy = simd::mul_add(weight, weight, energy);
      }
      simd::store(taps + at, energy);
      norms[at % cols / n] = norms[at % cols / n] + energy;
    }
    for (const P& norm : norms) greatest = simd::maximum(greatest, norm);
    const T scale =
        simd::fold_lanes(greatest, [](auto a, auto b) { return simd::maximum(a, b); }) / static_cast<T>(cols);
    for (Index row = 0; row < depth_; ++row) {
      P share{};
      for (Index at = 0; at < cols; at += n) share = share + simd::load(taps + row * cols + at) / norms[at / n];
      energies[row] = simd::sum_lanes(share) * scale;
    }
  }

  const Filters& filters_;
  LinePhases phases_;
  Index taps_;
  Index depth_;
  Index panel_size_;
  const T* form_;
};

}  // namespace weft::detail::inline WEFT_ISA
