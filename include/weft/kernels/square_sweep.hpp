#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <limits>

#include "weft/core/parallel.hpp"
#include "weft/kernels/gemm.hpp"
#include "weft/kernels/output.hpp"
#include "weft/kernels/square_kernels.hpp"
#include "weft/kernels/window.hpp"

namespace weft::detail::inline WEFT_ISA {

/// One of the kernels for square windows, and the walk over a result that they share.
template <class T>
struct SquareSweep {
  void (*kernel)(const SquareJob<T>&);
  Index taps, stride;
  Index lines;  ///< that the kernel computes at once
  T padding;
  Index least_channels = simd::lanes<T>;

  /// `input` is [N, spatial..., C], contiguous along C.
  bool suits(const Array& input, const Window& window) const {
    // A line of padding has the input's step between pixels, so that should not be much more than their channels.
    constexpr Index widest_gap = 16;
    const Index channels = input.shape().back(), pixel_step = input.strides()[window.rank];
    return window.is_square(taps, stride) && input.count() > 0 && channels >= least_channels && pixel_step >= 0 &&
           pixel_step <= widest_gap * channels;
  }

  WEFT_NOINLINE void run(const Output<T>& output, const Array& input, const Window& window, const T* weights) const {
    const WindowAxis &down = window.axes[0], &across = window.axes[1];
    const Index channels = input.shape()[3];
    // Staged results should stay in L1. A rolling kernel wastes work at each cut, so its jobs are never very short.
    const Index fitting = (output.is_direct() ? 128 : 16) * 1024 / (lines * channels * Index{sizeof(T)});
    const Index length = even_block(across.output, greater(taps > 3 ? 8 * taps : 2, fitting), 2);
    const Dims jobs = {input.shape()[0], ceil_div(down.output, lines), ceil_div(across.output, length)};
    // Moving a vector in and out takes as long as about this many taps, and longer if another core wrote it.
    constexpr Index moving = 12;
    const double cycles = 2 * product_cycles<T>(input.shape()[0] * window.outputs(), channels, taps * taps + moving);
    parallel_for(jobs.product(), cycles, [&](Index begin, Index end) {
      Scratch scratch;
      typename Output<T>::Writer writer(scratch, output, lines * length * channels);
      T* stage = scratch.take<T>(lines * length * channels + simd::lanes<T>);
      SquareJob<T> job = {};
      job.line_step = input.strides()[1];
      job.pixel_step = input.strides()[2];
      job.height = down.input;
      job.width = across.input;
      job.channels = channels;
      job.weights = weights;
      job.weight_step = padded_cols<T>(channels);
      job.padding = lay_padding(scratch, (tile_columns - 1) * job.pixel_step + channels);
      Dims at = position_at(jobs, begin);
      for (Index left = end - begin; left > 0; --left, advance(at, jobs)) {
        const Index image = at[0], line = at[1] * lines, pixel = at[2] * length;
        job.image = input.as<const T>() + image * input.strides()[0];
        job.top = down.position(line, 0);
        job.left = across.position(pixel, 0);
        job.lines = lesser(lines, down.output - line);
        job.length = lesser(length, across.output - pixel);
        const Index row = (image * down.output + line) * across.output + pixel;
        const Finish<T> finish = writer.open({row, job.length, 0, channels, job.lines, across.output});
        run_job(job, finish, writer.band_row(1), stage);
        writer.close();
      }
    });
  }

 private:
  const T* lay_padding(Scratch& scratch, Index count) const {
    T* line = scratch.take<T>(padded_cols<T>(count));
    const auto value = simd::splat(padding);
    for (Index at = 0; at < count; at += simd::lanes<T>) simd::store(line + at, value);
    return line;
  }

  /// A bias and a clamp stay in registers. Anything more would crowd the kernel, so it follows from a stage.
  void run_job(SquareJob<T>& job, const Finish<T>& finish, Index line_rows, T* stage) const {
    constexpr T infinity = std::numeric_limits<T>::infinity();
    const auto& addend = finish.addends[0];
    const bool has_bias = finish.addend_count == 1 && addend.row_step == 0 && addend.data != finish.out;
    const bool staged = finish.addend_count > 0 && !has_bias, clamps = finish.clamped && !staged;
    job.out = staged ? stage : finish.out;
    job.out_pixel_step = staged ? job.channels : finish.row_step;
    job.out_line_step = job.out_pixel_step * (staged ? job.length : line_rows);
    job.bias = has_bias ? addend.data : nullptr;
    job.low = clamps ? finish.low : -infinity;
    job.high = clamps ? finish.high : infinity;
    kernel(job);
    for (Index line = 0; staged && line < job.lines; ++line) {
      finish.store_block(line * line_rows, 0, stage + line * job.out_line_step, job.channels, job.length, job.channels);
    }
  }
};

template <class T, class Fold, Index Stride>
inline constexpr SquareSweep<T> tile_sweep = {fold_in_tiles<T, Fold, Stride>, 3, Stride, tile_lines,
                                              Fold::template identity<T>};

/// A second line shares most of the loads, where there are registers for its sums.
/// With fewer channels than taps along a side, planes are quicker.
template <class T, Index Taps, Index Stride, Channels Kind = Channels::many,
          Index Lines = Taps == 3 || simd::register_count >= 32 ? 2 : 1>
inline constexpr SquareSweep<T> rolling_sweep = {convolve_rolling<T, Taps, Stride, Lines, Kind>, Taps, Stride, Lines, 0,
                                                 Kind == Channels::few ? Taps : simd::lanes<T>};

/// Null unless there is a kernel for this depthwise convolution.
template <class T>
const SquareSweep<T>* depthwise_sweep_for(const Array& input, const Window& window) {
  static constexpr SquareSweep<T> sweeps[] = {tile_sweep<T, WeightedFold, 1>, rolling_sweep<T, 3, 1>,
                                              rolling_sweep<T, 3, 2>,         rolling_sweep<T, 5, 1>,
                                              rolling_sweep<T, 5, 2>,         rolling_sweep<T, 7, 1>};
  // Rolling steps from pixel to pixel, which the processor does not fetch ahead if those are long and beyond L2.
  const bool streams = input.count() * Index{sizeof(T)} > 512 * 1024 && input.shape().back() * Index{sizeof(T)} > 256;
  for (std::size_t at = streams ? 0 : 1; at < std::size(sweeps); ++at) {
    if (sweeps[at].suits(input, window)) return &sweeps[at];
  }
  if constexpr (masks_tails) {
    static constexpr SquareSweep<T> narrow[] = {rolling_sweep<T, 3, 1, Channels::few>,
                                                rolling_sweep<T, 3, 2, Channels::few>,
                                                rolling_sweep<T, 5, 1, Channels::few>};
    for (const SquareSweep<T>& sweep : narrow) {
      if (input.shape().back() < simd::lanes<T> && sweep.suits(input, window)) return &sweep;
    }
  }
  return nullptr;
}

}  // namespace weft::detail::inline WEFT_ISA
