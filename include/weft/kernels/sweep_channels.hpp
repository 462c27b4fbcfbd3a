#pragma once

#include <concepts>
#include <cstddef>

#include "weft/core/parallel.hpp"
#include "weft/kernels/gemm.hpp"
#include "weft/kernels/output.hpp"
#include "weft/kernels/panels.hpp"
#include "weft/kernels/taps.hpp"
#include "weft/kernels/window.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Pooling or depthwise convolution with vectors along the channels. It reads the input in place and skips the taps
/// that fall in the padding.
template <class T, class Fold>
struct ChannelSweep {
  const Array& input;  ///< [N, spatial..., C], contiguous along C
  const Window& window;
  const T* weights = nullptr;  ///< [tap][channel], padded to whole vectors
  bool count_padding = false;

  void run(const Output<T>& output) const {
    const WindowAxis& across = window.last();
    const Index channels = input.shape().back();
    Dims lines = window.each(&WindowAxis::output).part(0, window.rank - 1);
    const Index lines_in_image = lines.product();
    Index most_taps = 1;
    for (const WindowAxis& axis : window) most_taps *= lesser(axis.taps, axis.input);
    const Index run_length = lesser(across.output, round_up(ceil_div(8192, channels), 16));
    const Index runs = ceil_div(across.output, run_length);
    const Index jobs = input.shape()[0] * lines_in_image * runs;

    const double cycles = 2 * product_cycles<T>(jobs * run_length, channels, most_taps + 2);
    parallel_for(jobs, cycles, [&](Index begin, Index end) {
      Scratch scratch;
      typename Output<T>::Writer writer(scratch, output, run_length * channels);
      Line line{scratch.take<Tap>(most_taps), scratch.take<Tap>(most_taps)};
      for (Index job = begin; job < end; ++job) {
        const Index number = job / runs;
        const Index first = job % runs * run_length;
        const Index length = lesser(run_length, across.output - first);
        list_outer_taps(line, number / lines_in_image, position_at(lines, number % lines_in_image));
        sweep(line, first, length, writer.open({number * across.output + first, length, 0, channels}));
        writer.close();
      }
    });
  }

 private:
  static constexpr Index n = simd::lanes<T>;
  static constexpr Index pixels_at_once = 4;

  struct Line {
    Tap* outer;  ///< the real taps along all axes but the last
    Tap* taps;
    Index outer_count = 0;
    Index divisor = 1;
  };

  void list_outer_taps(Line& line, Index image, const Dims& outs) const {
    line.outer[0] = {image * input.strides()[0], 0};
    line.outer_count = 1;
    for (std::size_t number = 0; number < outs.size(); ++number) {
      const WindowAxis& axis = window.axes[number];
      line.outer_count = extend(line.outer, line.outer, line.outer_count, number, outs[number],
                                axis.first_real_tap(outs[number]), axis.end_of_real_taps(outs[number]), 1);
    }
    if constexpr (std::same_as<Fold, AverageFold>)
      line.divisor = counted_outer_taps(window, outs.begin(), count_padding);
  }

  /// Combines each tap of `from` with the taps [first, end) of `out` along one more axis. It can work in place.
  Index extend(Tap* to, const Tap* from, Index count, std::size_t number, Index out, Index first, Index end,
               Index weight_step) const {
    const WindowAxis& axis = window.axes[number];
    for (Index outer = count; outer-- > 0;) {
      const Tap base = from[outer];
      for (Index tap = first; tap < end; ++tap) {
        to[outer * (end - first) + tap - first] = {
            base.input + axis.position(out, tap) * input.strides()[number + 1],
            weights == nullptr ? 0 : (base.weight * axis.taps + tap) * weight_step};
      }
    }
    return count * (end - first);
  }

  WEFT_NOINLINE void sweep(const Line& line, Index first, Index length, const Finish<T>& finish) const {
    const WindowAxis& across = window.last();
    const Index pixel_step = across.stride * input.strides()[window.rank];
    const Index inner_end = across.input + across.before < across.span()
                                ? 0
                                : (across.input + across.before - across.span()) / across.stride + 1;
    for (Index done = 0, count = 0; done < length; done += count) {
      // Outputs whose windows lie wholly inside share one list. Each of the others has its own.
      const Index out = first + done;
      const Index first_tap = across.first_real_tap(out);
      count = first_tap == 0 && out < inner_end ? lesser(length - done, inner_end - out) : 1;
      const Index taps = extend(line.taps, line.outer, line.outer_count, window.rank - 1, out, first_tap,
                                across.end_of_real_taps(out), padded_cols<T>(input.shape().back()));
      const TapList<T> list = {line.taps, taps, weights};
      T divisor = 1;
      if constexpr (std::same_as<Fold, AverageFold>) {
        divisor = static_cast<T>(greater(1, line.divisor * counted_taps(across, out, count_padding)));
      }
      Index pixel = 0;
      for (; pixel + pixels_at_once <= count; pixel += pixels_at_once) {
        fold_pixels<pixels_at_once>(list, pixel * pixel_step, pixel_step, divisor, finish, done + pixel);
      }
      for (; pixel < count; ++pixel) fold_pixels<1>(list, pixel * pixel_step, 0, divisor, finish, done + pixel);
    }
  }

  template <Index Pixels>
  WEFT_INLINE void fold_pixels(TapList<T> list, Index origin, Index pixel_step, T divisor, const Finish<T>& finish,
                               Index row) const {
    // Eight totals hide the latency of each.
    constexpr Index vectors = Pixels == 1 ? 4 : 2;
    const Index channels = input.shape().back();
    const T* data = input.as<const T>();
    const auto at_channel = [&](Index channel) WEFT_INLINE_LAMBDA {
      return TapList<T>{list.taps, list.count, std::same_as<Fold, WeightedFold> ? list.weights + channel : nullptr};
    };
    const auto result = [&](simd::Pack<T> total) WEFT_INLINE_LAMBDA {
      return std::same_as<Fold, AverageFold> ? total / simd::splat(divisor) : total;
    };
    Index channel = 0;
    for (; list.count <= long_window && channel + vectors * n <= channels; channel += vectors * n) {
      simd::Pack<T> totals[Pixels][vectors];
      fold_taps<Fold, false>(totals, data, origin + channel, pixel_step, at_channel(channel), simd::Whole{});
      WEFT_UNROLL
      for (Index at = 0; at < Pixels * vectors; ++at)
        totals[at / vectors][at % vectors] = result(totals[at / vectors][at % vectors]);
      finish.store(row, channel, totals);
    }
    for (; channel < channels; channel += n) {
      const Index count = lesser(n, channels - channel);
      for (Index pixel = 0; pixel < Pixels; ++pixel) {
        const auto total =
            fold_vector<Fold, false>(data, origin + pixel * pixel_step + channel, at_channel(channel), count);
        finish.store(row + pixel, channel, result(total), count);
      }
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
