#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "weft/expr/node.hpp"
#include "weft/kernels/adaptive_pool.hpp"
#include "weft/ops/cast.hpp"
#include "weft/ops/spatial.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

template <Format Channels>
struct AdaptiveAvgPool : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = "adaptive_avg_pool";
  PerAxis size;

  static constexpr Dims extents(const Dims& x) {
    return spatial_extents(x, Channels, x[channel_axis(Channels, x.size())]);
  }

  Dims shape(const Dims& x) const {
    if (size.count == 0) fail(name, "give the size of the output");
    check_option(name, "size", size, x.size() - 2, 1);
    Dims result = x;
    for (std::size_t number = 0; number + 2 < x.size(); ++number) {
      Index& extent = result[number + (Channels == Format::channels_last ? 1 : 2)];
      if (extent == 0) fail(name, "spatial axis ", number, " of shape ", x, " is empty");
      check_size(name, {extent, size.get(number, 1)}, 2);  // the windows' bounds pass through this product
      extent = size.get(number, 1);
    }
    check_size(name, result, sizeof(double));
    return result;
  }

  template <class T>
  void run(const Array& out, const Array& x) const {
    adaptive_average<T>(out, x);
  }

  void fields(auto& field) {
    field("size", size);
    field.fixed("channels_last", Channels == Format::channels_last);
  }
  bool operator==(const AdaptiveAvgPool&) const = default;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Averages over windows that cover each spatial axis in `size` steps, as PyTorch's does. Size 1 is global pooling.
template <Format Channels = channels_first, Expr X>
auto adaptive_avg_pool(X&& x, const PerAxis& size) {
  constexpr DType type = dtype_v<value_t<X>>;
  if constexpr (rank_v<X> < 3 || !is_floating(type)) {
    static_assert(
        detail::already_reported<X>,
        "weft::adaptive_avg_pool: the input does not fit; give floating elements with batch, channel and spatial axes");
    return Invalid{};
  } else {
    return detail::converting_node<type, computed_in(type)>(detail::AdaptiveAvgPool<Channels>{{}, size},
                                                            std::forward<X>(x));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft
