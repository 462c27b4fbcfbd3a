#pragma once

#include <cstddef>
#include <utility>

#include "weft/kernels/gemm.hpp"
#include "weft/kernels/slab.hpp"
#include "weft/kernels/window.hpp"

namespace weft::detail::inline WEFT_ISA {

/// The left rows of a convolution as a matrix product. Each is a pointer to an output's first tap in a channels-last
/// input or in a slab of it, with one segment for each run of adjacent taps.
///
/// A strip is some output lines along the first axis. It has enough pixels to pay for streaming the weights once.
class ConvStrips {
 public:
  struct Strip {
    Index image, line;
    Index first_row, pixels;  ///< in the result
  };

  struct Segments {
    const Index* offsets;
    Index count, length;
  };

  /// `input` is [N, spatial..., C]. Each image has a multiple of `multiple` strips, if it has the lines for that.
  ConvStrips(const Array& input, const Window& window, Index slab_element_size, bool in_place, Index multiple)
      : input_(input), window_(window), first_(window.axes[0]), pixels_in_line_(window.outputs() / first_.output) {
    for (const WindowAxis& axis : window) slab_shape_.push_back(axis.reach(axis.output));
    slab_shape_.push_back(input.shape().back());
    const Index line_bytes = slab_shape_.product() / slab_shape_[0] * first_.stride * slab_element_size;
    const Index fitting = greater(slab_bytes / line_bytes, ceil_div(32 * tile_rows, pixels_in_line_));
    strides_ = in_place ? input.strides().part(1, input.rank()) : row_major_strides(slab_shape_);
    set_lines(ceil_div(first_.output, round_up(ceil_div(first_.output, fitting), multiple)));
  }

  /// Gives each strip this many lines. The slab of the last has room for them all, too.
  void set_lines(Index lines) {
    lines_ = lines;
    in_image_ = ceil_div(first_.output, lines_);
    block_rows_ = even_block(lines_ * pixels_in_line_, row_limit, tile_rows);
    slab_shape_[0] = first_.reach(lines_);
  }

  Index count() const { return input_.shape()[0] * in_image_; }
  const Dims& slab_shape() const { return slab_shape_; }
  /// How many pixels to multiply at once.
  Index block_rows() const { return block_rows_; }

  Strip operator[](Index number) const {
    const Index image = number / in_image_;
    const Index line = number % in_image_ * lines_;
    return {image, line, (image * first_.output + line) * pixels_in_line_,
            lesser(lines_, first_.output - line) * pixels_in_line_};
  }

  /// For filters that read `channels` channels. Without `may_join`, each tap is a segment.
  Segments segments(Scratch& scratch, Index channels, bool may_join = true) const {
    // Taps that adjoin in memory form one segment, which is what keeps few input channels efficient.
    Dims taps = window_.each(&WindowAxis::taps);
    const bool adjoining = may_join && window_.last().dilation * strides_[window_.rank - 1] == channels;
    const Index length = channels * (adjoining ? std::exchange(taps[window_.rank - 1], 1) : 1);
    auto* offsets = scratch.take<Index>(taps.product());
    Index count = 0;
    Dims tap = Dims::filled(window_.rank, 0);
    do {
      offsets[count] = 0;
      for (std::size_t axis = 0; axis < window_.rank; ++axis) {
        offsets[count] += tap[axis] * window_.axes[axis].dilation * strides_[axis];
      }
      ++count;
    } while (advance(tap, taps));
    return {offsets, count, length};
  }

  template <class T>
  void load(Slab<T>& slab, const Strip& strip) const {
    Dims start;
    for (const WindowAxis& axis : window_) start.push_back(axis.position(start.size() == 0 ? strip.line : 0, 0));
    start.push_back(0);
    slab.load(entry_of(input_, strip.image), start, Dims::filled(start.size(), 1));
  }

  Index offset_in_place(const Strip& strip) const {
    return strip.image * input_.strides()[0] + strip.line * first_.stride * strides_[0];
  }

  /// `first` counts from the strip's first pixel, whose first tap is at `origin`.
  template <class T>
  void point_at_pixels(const T** rows, const T* origin, Index first, Index count) const {
    Dims steps = window_.each(&WindowAxis::stride);
    for (std::size_t axis = 0; axis < window_.rank; ++axis) steps[axis] *= strides_[axis];
    steps.push_back(1);
    Dims pixels = window_.each(&WindowAxis::output);
    Dims shape = pixels;
    shape.push_back(1);
    point_at_rows(rows, array_of(origin, shape, steps), pixels, first, count);
  }

 private:
  const Array& input_;
  const Window& window_;
  const WindowAxis& first_;
  Index pixels_in_line_;
  Index lines_ = 0, in_image_ = 0, block_rows_ = 0;
  Dims slab_shape_;
  Dims strides_;  ///< of the spatial axes and the channels, in the input or the slab
};

}  // namespace weft::detail::inline WEFT_ISA
