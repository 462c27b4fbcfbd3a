#pragma once

#include "weft/kernels/map.hpp"
#include "weft/kernels/sweep_channels.hpp"
#include "weft/kernels/sweep_planes.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Pools with MaxFold, SumFold or AverageFold.
template <class T, class Fold>
WEFT_NOINLINE void pool(const Target& target, const Array& input, const Window& window, bool count_padding) {
  if (target.out.count() == 0) return;
  const Array planes = input.permute(window.to_channels_first());
  if (prefers_planes<T>(planes, target.out.permute(window.to_channels_first()), window, planes.shape()[1])) {
    return sweep_planes<T, Fold>(target, input, window, {}, count_padding);
  }
  Scratch scratch;
  const Dims order = window.to_channels_last();
  const Array pixels = with_contiguous_rows<T>(scratch, input.permute(order));
  const Output<T> output(scratch, target, order.part(0, window.rank + 1), window.channel_axis());
  ChannelSweep<T, Fold>{pixels, window, nullptr, count_padding}.run(output);
}

}  // namespace weft::detail::inline WEFT_ISA
