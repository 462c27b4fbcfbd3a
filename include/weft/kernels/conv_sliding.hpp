#pragma once

#include <cstddef>
#include <limits>
#include <utility>

#include "weft/core/parallel.hpp"
#include "weft/kernels/gemm.hpp"
#include "weft/kernels/line_taps.hpp"
#include "weft/kernels/output.hpp"
#include "weft/kernels/panels.hpp"
#include "weft/kernels/taps.hpp"
#include "weft/kernels/window.hpp"

// Depthwise convolution whose taps and stride along the last axis are known at compile time. Neighbouring outputs then
// share each load of the input as well as of the weights, and the arithmetic sets the pace.

namespace weft::detail::inline WEFT_ISA {

/// Part of one line of a result.
template <class T>
struct SlidingJob {
  const T* data;
  Index origin;      ///< of the line's first position, whether that is real or not
  Index pixel_step;  ///< in the input
  Index channels;
  Index weight_step;  ///< between taps
  /// The real taps along the other axes, with their weights counted in rows of the window.
  TapList<T> rows;
  const WindowAxis& across;
  Index first, length;
};

/// Enough sums to hide the latency of a multiply-add.
inline constexpr Index sliding_pixels = 8;

/// About how many elements of a line one job reads.
template <class T>
inline constexpr Index sliding_strip = 8192 / sizeof(T);

/// Holds the sums of some neighbouring outputs, and one row of weights at a time.
template <class T, Index Taps, Index Stride>
void slide_window(const SlidingJob<T>& job, const Finish<T>& given) {
  constexpr Index pixels = sliding_pixels;
  constexpr Index span = (pixels - 1) * Stride + Taps;
  const Finish<T> finish = given;
  const TapList<T> rows = job.rows;
  const T* data = job.data;
  const Index step = job.pixel_step;
  const Index weight_step = job.weight_step;
  for (Index done = 0; done < job.length; done += pixels) {
    const Index count = lesser(pixels, job.length - done);
    const Index start = job.across.position(job.first + done, 0);
    unsigned real = 0;
    for (Index at = greater(0, -start); at < lesser(job.across.reach(count), job.across.input - start); ++at) {
      real |= 1U << at;
    }
    simd::for_each_vector<simd::lanes<T>>(job.channels, [&](Index channel, auto lanes) WEFT_INLINE_LAMBDA {
      simd::Pack<T> sums[pixels];
      WEFT_UNROLL
      for (auto& sum : sums) sum = simd::Pack<T>{};
      for (const Tap* row = rows.taps; row != rows.taps + rows.count; ++row) {
        simd::Pack<T> weights[Taps];
        WEFT_UNROLL
        for (Index tap = 0; tap < Taps; ++tap) {
          weights[tap] = simd::barrier(simd::load(rows.weights + (row->weight * Taps + tap) * weight_step + channel));
        }
        Index offset = job.origin + row->input + start * step + channel;
        WEFT_UNROLL
        for (Index at = 0; at < span; ++at, offset += step) {
          if (!holds(real, static_cast<std::size_t>(at))) [[unlikely]]
            continue;
          const auto x = simd::barrier(simd::load<T>(data + offset, lanes));
          WEFT_UNROLL
          for (Index tap = at % Stride; tap < Taps; tap += Stride) {
            const Index pixel = (at - tap) / Stride;
            if (tap <= at && pixel < pixels) sums[pixel] = simd::mul_add(weights[tap], x, sums[pixel]);
          }
        }
      }
      finish.store_column(done, channel, sums, count, lanes);
    });
  }
}

/// For three taps on each of a few rows, whose weights all stay in registers while it walks along the line. Each column
/// of the input finishes one output and adds to the next ones.
template <class T, Index Rows, Index Stride>
void roll_window(const SlidingJob<T>& job, const Finish<T>& finish) {
  using P = simd::Pack<T>;
  constexpr Index taps = 3;
  constexpr T infinity = std::numeric_limits<T>::infinity();
  // A bias and a clamp stay in registers. Anything more would crowd the loop, so it follows from a stage.
  const bool has_bias = finish.addend_count == 1 && finish.addends[0].row_step == 0;
  const bool staged = !has_bias && finish.addend_count > 0, clamps = finish.clamped && !staged;
  alignas(cache_line) T stage[sliding_strip<T> + 2 * sliding_pixels * simd::lanes<T>];
  const P low = simd::splat(clamps ? finish.low : -infinity), high = simd::splat(clamps ? finish.high : infinity);
  const Index step = job.pixel_step, extent = job.across.input, length = job.length;
  const Index out_step = staged ? simd::lanes<T> : finish.row_step;
  simd::for_each_vector<simd::lanes<T>>(job.channels, [&](Index channel, auto lanes) WEFT_INLINE_LAMBDA {
    P weights[taps][Rows], column[Rows];
    const T* rows[Rows];
    Index position = job.across.position(job.first, 0), offset = position * step;
    WEFT_UNROLL
    for (Index row = 0; row < Rows; ++row) {
      rows[row] = job.data + (job.origin + job.rows.taps[row].input + channel);
      WEFT_UNROLL
      for (Index tap = 0; tap < taps; ++tap) {
        weights[tap][row] =
            simd::load(job.rows.weights + (job.rows.taps[row].weight * taps + tap) * job.weight_step + channel);
      }
    }
    const auto load_column = [&]() WEFT_INLINE_LAMBDA {
      if (static_cast<std::size_t>(position++) < static_cast<std::size_t>(extent)) [[likely]] {
        WEFT_UNROLL
        for (Index row = 0; row < Rows; ++row) column[row] = simd::barrier(simd::load<T>(rows[row] + offset, lanes));
      } else {
        WEFT_UNROLL
        for (P& x : column) x = P{};
      }
      offset += step;
    };
    const auto plus_tap = [&](P sum, Index tap) WEFT_INLINE_LAMBDA {
      WEFT_UNROLL
      for (Index row = 0; row < Rows; ++row) sum = simd::mul_add(weights[tap][row], column[row], sum);
      return sum;
    };
    load_column();
    P one_tap = plus_tap(P{}, 0), two_taps{};
    if constexpr (Stride == 1) {
      load_column();
      two_taps = plus_tap(std::exchange(one_tap, plus_tap(P{}, 0)), 1);
    }
    const P bias = has_bias ? simd::load<T>(finish.addends[0].data + channel, lanes) : P{};
    T* out = staged ? stage : finish.out + channel;
    for (Index left = length; left > 0; --left, out += out_step) {
      if constexpr (Stride == 2) {
        load_column();
        two_taps = plus_tap(one_tap, 1);
      }
      load_column();
      simd::store(out, simd::at_most(simd::at_least(plus_tap(two_taps, 2) + bias, low), high), lanes);
      if constexpr (Stride == 1) two_taps = plus_tap(one_tap, 1);
      one_tap = plus_tap(P{}, 0);
    }
    if (staged) finish.store_block(0, channel, stage, out_step, length, lesser(simd::lanes<T>, job.channels - channel));
  });
}

template <class T>
using SlidingKernel = void (*)(const SlidingJob<T>&, const Finish<T>&);

/// For a line with so many real rows of taps. Whether there is one does not depend on that number.
template <class T>
SlidingKernel<T> sliding_kernel(const WindowAxis& across, Index rows) {
  if (across.dilation != 1 || across.stride > 2) return nullptr;
  const bool dense = across.stride == 1;
  if (across.taps == 3 && rows == 3) return dense ? roll_window<T, 3, 1> : roll_window<T, 3, 2>;
  if (across.taps == 3 && rows == 2) return dense ? roll_window<T, 2, 1> : roll_window<T, 2, 2>;
  if (across.taps == 3) return dense ? slide_window<T, 3, 1> : slide_window<T, 3, 2>;
  if (across.taps == 5) return dense ? slide_window<T, 5, 1> : slide_window<T, 5, 2>;
  return across.taps == 7 && dense ? slide_window<T, 7, 1> : nullptr;
}

/// Walks down the image in strips so narrow that the lines which one output line shares with the next stay in L1.
/// `input` is [N, spatial..., C], contiguous along C. False if there is no kernel for the window.
template <class T>
bool conv_sliding(const Output<T>& output, const Array& input, const T* weights, const Window& window) {
  constexpr Index strip_channels = 512 / sizeof(T);
  const WindowAxis& across = window.last();
  if (sliding_kernel<T>(across, 1) == nullptr || window.taps() > long_window) return false;
  const Index channels = input.shape().back(), lines = window.outputs() / across.output;
  const Index depth = even_block(channels, strip_channels, simd::lanes<T>);
  const Index width =
      even_block(across.output, round_up(sliding_strip<T> / (depth * across.stride), sliding_pixels), sliding_pixels);
  const Dims jobs = {input.shape()[0], ceil_div(across.output, width), ceil_div(channels, depth), lines};
  const double cycles = 2 * product_cycles<T>(input.shape()[0] * window.outputs(), channels, window.taps() + 2);
  parallel_for(jobs.product(), cycles, [&](Index begin, Index end) {
    Scratch scratch;
    typename Output<T>::Writer writer(scratch, output, width * depth);
    LineTaps taps(scratch, window, input.strides().begin() + 1, true);
    Dims job = position_at(jobs, begin);
    taps.go_to(job[3]);
    for (Index left = end - begin; left > 0; --left, advance(job, jobs), taps.next()) {
      const Index image = job[0], first = job[1] * width, channel = job[2] * depth, line = job[3];
      const SlidingJob<T> part = {.data = input.as<const T>(),
                                  .origin = image * input.strides()[0] + taps.origin() + channel,
                                  .pixel_step = input.strides()[window.rank],
                                  .channels = lesser(depth, channels - channel),
                                  .weight_step = padded_cols<T>(channels),
                                  .rows = {taps.taps(), taps.count(), weights + channel},
                                  .across = across,
                                  .first = first,
                                  .length = lesser(width, across.output - first)};
      const Index row = (image * lines + line) * across.output + first;
      sliding_kernel<T>(across, taps.count())(part, writer.open({row, part.length, channel, part.channels}));
      writer.close();
    }
  });
  return true;
}

}  // namespace weft::detail::inline WEFT_ISA
