#pragma once

#include "weft/ops/pool.hpp"
#include "weft/ops/upsample.hpp"

// The spatial operators that have more template arguments than their format, as `visit_format` takes them.

namespace weft::detail::inline WEFT_ISA {

template <Format Channels>
using MaxPool = Pool<MaxFold, Channels>;
template <Format Channels>
using SumPool = Pool<SumFold, Channels>;
template <Format Channels>
using AvgPool = Pool<AverageFold, Channels>;
template <Format Channels>
using UpsampleBilinear = Upsample<true, Channels>;
template <Format Channels>
using UpsampleNearest = Upsample<false, Channels>;

}  // namespace weft::detail::inline WEFT_ISA
