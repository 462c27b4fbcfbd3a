#pragma once

#include <concepts>
#include <initializer_list>

#include "weft/kernels/map.hpp"
#include "weft/kernels/pool_halving.hpp"
#include "weft/kernels/pool_planes.hpp"
#include "weft/kernels/precompiled.hpp"
#include "weft/kernels/square_sweep.hpp"
#include "weft/kernels/sweep_channels.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Pools with MaxFold, SumFold or AverageFold.
template <class T, class Fold>
WEFT_NOINLINE void pool(const Target& target, const Array& input, const Window& window, bool count_padding) {
  if (target.out.count() == 0) return;
  Scratch scratch;
  // Planes of 64-bit integers are too rare for the time that a second kernel takes to compile.
  constexpr bool has_planes = std::floating_point<T> || sizeof(T) < 8;
  const Index channels = input.shape()[window.channel_axis()];
  // Pixels of a few channels are worth turning into planes only if they would leave most of each vector idle.
  const bool fills_vectors = channels > 1 && input.strides()[window.channel_axis()] == 1 &&
                             target.out.strides()[window.channel_axis()] == 1 &&
                             (4 * channels > simd::lanes<T> || window.last().stride == 1);
  constexpr bool has_squares = std::same_as<T, float> && std::same_as<Fold, MaxFold>;
  const bool halves = has_squares && suits_halving_pool(window);
  // Against a few channels, that kernel is the quicker even with most of its lanes idle.
  const Index least_line = simd::lanes<T> / (halves && channels < simd::lanes<T> ? 4 : 1);
  const bool planes =
      has_planes && !fills_vectors && prefers_planes<T>(input, target.out, window, channels, least_line);
  const Dims order = planes ? window.to_channels_first() : window.to_channels_last();
  const Array values = with_contiguous_rows<T>(scratch, input.permute(order));
  const Output<T> output = output_in_order<T>(scratch, target, order);
  if constexpr (has_squares) {
    for (const SquareSweep<T>& sweep : {tile_sweep<T, QuickMaxFold, 1>, tile_sweep<T, QuickMaxFold, 2>}) {
      if (!planes && sweep.suits(values, window)) return sweep.run(output, values, window, nullptr);
    }
    if (planes && halves) return halving_max_pool(output, values, window);
  }
  if constexpr (has_planes) {
    if (planes) return PlanePool<T, Fold>(scratch, values, window, count_padding).run(output);
  }
  ChannelSweep<T, Fold>{values, window, nullptr, count_padding}.run(output);
}

}  // namespace weft::detail::inline WEFT_ISA
