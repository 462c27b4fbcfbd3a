#pragma once

#include <cstddef>

#include "weft/core/parallel.hpp"
#include "weft/kernels/conv_weights.hpp"
#include "weft/kernels/gemm.hpp"
#include "weft/kernels/slab.hpp"
#include "weft/kernels/window.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Convolution as a matrix product whose left rows are never built: each is a pointer to an output's first tap in a
/// channels-last input, with one segment for each run of adjacent taps.
template <class T>
class DirectConv {
 public:
  /// `input` is [N, spatial..., C], with any strides.
  DirectConv(Scratch& scratch, const Array& input, const Filters& filters, const Window& window)
      : input_(input), filters_(filters), window_(window), first_(window.axes[0]) {
    in_place_ = !window.reads_padding() && (input.strides().back() == 1 || input.shape().back() == 1);
    for (const WindowAxis& axis : window) slab_shape_.push_back(axis.reach(axis.output));
    slab_shape_.push_back(input.shape().back());
    pixels_in_line_ = window.outputs() / first_.output;
    packed_ = filters.packed_for_direct<T>(scratch);
  }

  void run(const Output<T>& output) {
    Scratch scratch;
    const Index images = input_.shape()[0];
    const Index cols = filters_.filters;
    const double cycles =
        product_cycles<T>(images * window_.outputs() * filters_.groups, cols, filters_.channels * filters_.taps);
    const int threads = threads_for(cycles);
    choose_strips(images == 1 && window_.outputs() > cols ? threads : 1);
    const Index strips = ceil_div(first_.output, strip_lines_);
    Blocking<T> blocking = plan_depth(scratch);
    if (images * strips % threads != 0) blocking.share_among(threads, images * strips * filters_.groups, cols);
    const Index col_blocks = ceil_div(cols, blocking.block_cols);
    const Index strip_jobs = filters_.groups * col_blocks;

    parallel_for(images * strips * strip_jobs, cycles, [&](Index begin, Index end) {
      Scratch local;
      T* memory = in_place_ ? nullptr : local.take<T>(slab_shape_.product());
      Slab<T> slab(memory, slab_shape_);
      const Index block_rows = even_block(strip_lines_ * pixels_in_line_, row_limit, tile_rows);
      const T** rows = local.take<const T*>(block_rows);
      BlockMultiplier<T> multiplier(local, blocking, output, block_rows);
      for (Index job = begin; job < end; ++job) {
        const Index image = job / strip_jobs / strips;
        const Index line = job / strip_jobs % strips * strip_lines_;
        const Index group = job % strip_jobs / col_blocks;
        const Index col = job % col_blocks * blocking.block_cols;
        if (!in_place_ && (job == begin || job % strip_jobs == 0)) load(slab, image, line);
        const T* origin = in_place_
                              ? input_.as<const T>() + image * input_.strides()[0] + line * first_.stride * strides_[0]
                              : memory;
        const RightMatrix<T> right = {packed_ + group * filters_.packed_group_size<T>(), {}, cols};
        const Index pixels = lesser(strip_lines_, first_.output - line) * pixels_in_line_;
        for (Index pixel = 0; pixel < pixels; pixel += block_rows) {
          const Index height = lesser(block_rows, pixels - pixel);
          point_at_pixels(rows, origin + group * filters_.channels, pixel, height);
          multiplier.multiply(rows, height, right, col, image * window_.outputs() + line * pixels_in_line_ + pixel,
                              group * cols + col);
        }
      }
    });
  }

 private:
  /// A strip is some output lines along the first axis. It has enough pixels to pay for streaming the weights once.
  void choose_strips(Index multiple) {
    const Index line_bytes = slab_shape_.product() / slab_shape_[0] * first_.stride * Index{sizeof(T)};
    const Index fitting = greater(slab_bytes / line_bytes, ceil_div(32 * tile_rows, pixels_in_line_));
    strip_lines_ = ceil_div(first_.output, round_up(ceil_div(first_.output, fitting), multiple));
    slab_shape_[0] = first_.reach(strip_lines_);
    strides_ = in_place_ ? input_.strides().part(1, input_.rank()) : row_major_strides(slab_shape_);
  }

  Blocking<T> plan_depth(Scratch& scratch) const {
    // Taps that adjoin in memory form one segment, which is what keeps few input channels efficient.
    Dims taps = window_.each(&WindowAxis::taps);
    const bool adjoining = window_.last().dilation * strides_[window_.rank - 1] == filters_.channels;
    const Index length = filters_.channels * (adjoining ? std::exchange(taps[window_.rank - 1], 1) : 1);
    auto* segments = scratch.take<Index>(taps.product());
    Index count = 0;
    Dims tap = Dims::filled(window_.rank, 0);
    do {
      segments[count] = 0;
      for (std::size_t axis = 0; axis < window_.rank; ++axis) {
        segments[count] += tap[axis] * window_.axes[axis].dilation * strides_[axis];
      }
      ++count;
    } while (advance(tap, taps));
    return Blocking<T>(segments, count, length, filters_.filters);
  }

  void load(Slab<T>& slab, Index image, Index line) const {
    Dims start;
    for (const WindowAxis& axis : window_) start.push_back(axis.position(start.size() == 0 ? line : 0, 0));
    start.push_back(0);
    slab.load(entry_of(input_, image), start, Dims::filled(start.size(), 1));
  }

  void point_at_pixels(const T** rows, const T* origin, Index first, Index count) const {
    Dims steps = window_.each(&WindowAxis::stride);
    for (std::size_t axis = 0; axis < window_.rank; ++axis) steps[axis] *= strides_[axis];
    steps.push_back(1);
    Dims pixels = window_.each(&WindowAxis::output);
    Dims shape = pixels;
    shape.push_back(1);
    point_at_rows(rows, array_of(origin, shape, steps), pixels, first, count);
  }

  const Array& input_;
  const Filters& filters_;
  const Window& window_;
  const WindowAxis& first_;
  const T* packed_;
  bool in_place_;
  Index pixels_in_line_;
  Index strip_lines_ = 0;
  Dims slab_shape_;
  Dims strides_;  ///< of the spatial axes and the channels, in the input or the slab
};

}  // namespace weft::detail::inline WEFT_ISA
