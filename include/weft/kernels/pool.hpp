#pragma once

#include "weft/kernels/map.hpp"
#include "weft/kernels/pool_planes.hpp"
#include "weft/kernels/precompiled.hpp"
#include "weft/kernels/sweep_channels.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Pools with MaxFold, SumFold or AverageFold.
template <class T, class Fold>
WEFT_NOINLINE void pool(const Target& target, const Array& input, const Window& window, bool count_padding) {
  if (target.out.count() == 0) return;
  Scratch scratch;
  const bool planes = prefers_planes<T>(input, target.out, window, input.shape()[window.channel_axis()]);
  const Dims order = planes ? window.to_channels_first() : window.to_channels_last();
  const Array values = with_contiguous_rows<T>(scratch, input.permute(order));
  const Output<T> output = output_in_order<T>(scratch, target, order);
  if (planes) return PlanePool<T, Fold>(scratch, values, window, count_padding).run(output);
  ChannelSweep<T, Fold>{values, window, nullptr, count_padding}.run(output);
}

}  // namespace weft::detail::inline WEFT_ISA
