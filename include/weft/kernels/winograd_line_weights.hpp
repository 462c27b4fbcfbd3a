#pragma once

#include "weft/kernels/conv_weights.hpp"
#include "weft/kernels/window.hpp"
#include "weft/kernels/winograd_guard.hpp"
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

  /// Each row's sum of squares along the first axis, in the panel's filter where that is greatest.
  const T* energies(Index col) const { return panel(col, 0) + energies_offset(col); }

 private:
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
    for (Index row = 0; row < depth_; ++row) to[row] = 0;
    for (Index at = 0; at < cols; at += n) raise_weight_energies(to, {taps + at, size, cols}, taps_, depth_);
  }

  const Filters& filters_;
  LinePhases phases_;
  Index taps_;
  Index depth_;
  Index panel_size_;
  const T* form_;
};

}  // namespace weft::detail::inline WEFT_ISA
