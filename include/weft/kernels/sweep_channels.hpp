#pragma once

#include <concepts>
#include <cstddef>

#include "weft/core/parallel.hpp"
#include "weft/kernels/gemm.hpp"
#include "weft/kernels/line_taps.hpp"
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
    const Index lines_in_image = window.outputs() / across.output;
    const Index most_taps = LineTaps::most_taps(window, window.rank);
    const Index run_length = lesser(across.output, round_up(ceil_div(8192, channels), 16));
    const Index runs = ceil_div(across.output, run_length);
    const Index jobs = input.shape()[0] * lines_in_image * runs;

    const double cycles = 2 * product_cycles<T>(jobs * run_length, channels, most_taps + 2);
    parallel_for(jobs, cycles, [&](Index begin, Index end) {
      Scratch scratch;
      typename Output<T>::Writer writer(scratch, output, run_length * channels);
      LineTaps lines(scratch, window, input.strides().begin() + 1, std::same_as<Fold, WeightedFold>);
      Tap* taps = scratch.take<Tap>(most_taps);
      lines.go_to(begin / runs % lines_in_image);
      for (Index job = begin; job < end; ++job) {
        const Index line = job / runs;
        const Index first = job % runs * run_length;
        const Index length = lesser(run_length, across.output - first);
        if (first == 0 && job != begin) lines.next();
        const Finish<T> finish = writer.open({line * across.output + first, length, 0, channels});
        const Index image = line / lines_in_image * input.strides()[0];
        sweep(lines, taps, image + lines.origin(), first, length, finish);
        writer.close();
      }
    });
  }

 private:
  /// Neighbouring pixels share each load of the weights, as far as the registers go.
  static constexpr Index pixels_at_once = simd::register_count / 8;

  WEFT_NOINLINE void sweep(const LineTaps& lines, Tap* taps, Index line_origin, Index first, Index length,
                           const Finish<T>& finish) const {
    const WindowAxis& across = window.last();
    const Index stride = input.strides()[window.rank];
    const Index pixel_step = across.stride * stride;
    const Index inner_end = (across.input + across.before - across.span()) / across.stride + 1;
    for (Index done = 0, count = 0; done < length; done += count) {
      // Outputs whose windows lie wholly inside share one list. Each of the others has its own.
      const Index out = first + done;
      count = across.is_inside(out) ? lesser(length - done, inner_end - out) : 1;
      const TapList<T> list = {taps, lines.list_all_axes(taps, out, padded_cols<T>(input.shape().back())), weights};
      const Index origin = line_origin + across.position(out, 0) * stride;
      T divisor = 1;
      if constexpr (std::same_as<Fold, AverageFold>) {
        divisor = static_cast<T>(greater(1, lines.counted(count_padding) * counted_taps(across, out, count_padding)));
      }
      const T* data = input.as<const T>();
      const Index channels = input.shape().back();
      // Neighbours with no gap between them, in the input and in the result, pool like one pixel of many channels.
      const bool joins = !std::same_as<Fold, WeightedFold> && pixel_step == channels && finish.row_step == channels &&
                         finish.addend_count == 0;
      const Index joined = joins ? count : 1;
      Index pixel = 0;
      if constexpr (std::same_as<Fold, WeightedFold>) {
        for (; list.is_ordinary() && pixel + pixels_at_once <= count; pixel += pixels_at_once) {
          fold_pixels<pixels_at_once>(data, channels, list, origin + pixel * pixel_step, pixel_step, divisor, finish,
                                      done + pixel);
        }
      }
      for (; pixel < count; pixel += joined) {
        fold_pixels<1>(data, joined * channels, list, origin + pixel * pixel_step, 0, divisor, finish, done + pixel);
      }
    }
  }

  template <Index Pixels>
  WEFT_INLINE static void fold_pixels(const T* data, Index channels, TapList<T> list, Index origin, Index pixel_step,
                                      T divisor, const Finish<T>& finish, Index row) {
    const auto store = [&](Index channel, auto& totals, auto count) WEFT_INLINE_LAMBDA {
      if constexpr (std::same_as<Fold, AverageFold>) {
        change_block(totals,
                     [=](auto total, Index /*lane*/) WEFT_INLINE_LAMBDA { return total / simd::splat(divisor); });
      }
      finish.store(row, channel, totals, count);
    };
    fold_lanes_of<Fold, Lanes::channels, Pixels>(data, origin, pixel_step, list, channels, store);
  }
};

}  // namespace weft::detail::inline WEFT_ISA
