#pragma once

#include <cstddef>

#include "weft/core/array.hpp"
#include "weft/kernels/taps.hpp"
#include "weft/kernels/window.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Walks the lines of a result, a line being all outputs along the last spatial axis. For each it knows the real taps
/// along the other spatial axes, so that a kernel can read the input in place and never meets their padding.
class LineTaps {
 public:
  /// `strides` are the input's along the spatial axes.
  LineTaps(Scratch& scratch, const Window& window, const Index* strides, bool weighted = false)
      : window_(window),
        strides_(strides),
        weighted_(weighted),
        extents_(window.each(&WindowAxis::output).part(0, window.rank - 1)),
        taps_(scratch.take<Tap>(most_taps(window, window.rank - 1))) {}

  /// The most real taps that an output can have along the first `axes` axes.
  static Index most_taps(const Window& window, std::size_t axes) {
    Index count = 1;
    for (std::size_t axis = 0; axis < axes; ++axis) count *= lesser(window.axes[axis].taps, window.axes[axis].input);
    return count;
  }

  void go_to(Index line) {
    outs_ = position_at(extents_, line);
    update();
  }

  /// After the last line comes the first again.
  WEFT_INLINE void next() {
    advance(outs_, extents_);
    update();
  }

  /// Where the taps count from. It may lie in the padding.
  Index origin() const { return origin_; }
  const Tap* taps() const { return taps_; }
  Index count() const { return count_; }

  /// How many taps an average counts.
  Index counted(bool with_padding) const {
    Index total = 1;
    for (std::size_t axis = 0; axis < outs_.size(); ++axis)
      total *= counted_taps(window_.axes[axis], outs_[axis], with_padding);
    return total;
  }

  /// Lists the real taps of one output of the line, along every axis, and returns how many there are.
  Index list_all_axes(Tap* to, Index out, Index weight_step) const {
    return extend(to, taps_, count_, window_.rank - 1, out, weight_step);
  }

 private:
  /// Combines each of `count` taps with the real taps of `out` along one more axis, and returns how many that makes.
  /// It can work in place.
  Index extend(Tap* to, const Tap* from, Index count, std::size_t number, Index out, Index weight_step) const {
    const WindowAxis& axis = window_.axes[number];
    const Index first = axis.first_real_tap(out);
    const Index length = axis.end_of_real_taps(out) - first;
    for (Index outer = count; outer-- > 0;) {
      const Tap base = from[outer];
      for (Index tap = first; tap < first + length; ++tap) {
        // Pooling has no weights, and its windows may be too large to number.
        const Index weight = weighted_ ? (base.weight * axis.taps + tap) * weight_step : 0;
        to[outer * length + tap - first] = {base.input + tap * axis.dilation * strides_[number], weight};
      }
    }
    return count * length;
  }

  /// Lines whose windows lie wholly inside share one list.
  WEFT_INLINE void update() {
    bool inside = true;
    origin_ = 0;
    for (std::size_t axis = 0; axis < outs_.size(); ++axis) {
      origin_ += window_.axes[axis].position(outs_[axis], 0) * strides_[axis];
      inside &= window_.axes[axis].is_inside(outs_[axis]);
    }
    if (!inside || !lists_all_) relist();
    lists_all_ = inside;
  }

  WEFT_NOINLINE void relist() {
    taps_[0] = {0, 0};
    count_ = 1;
    for (std::size_t axis = 0; axis < outs_.size(); ++axis) {
      count_ = extend(taps_, taps_, count_, axis, outs_[axis], 1);
    }
  }

  const Window& window_;
  const Index* strides_;
  bool weighted_;
  Dims extents_;
  Dims outs_;
  Tap* taps_;
  Index count_ = 0;
  Index origin_ = 0;
  bool lists_all_ = false;
};

}  // namespace weft::detail::inline WEFT_ISA
