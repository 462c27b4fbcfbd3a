#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "weft/ops/views.hpp"

namespace weft {

struct TwoWay {};
/// Lets the 1s in the shape given to `broadcast_to` stretch too, as ONNX's Expand does.
inline constexpr TwoWay two_way{};

namespace detail::inline WEFT_ISA {

template <std::size_t Rank>
struct Broadcast : ViewOperator {
  static constexpr std::string_view name = "broadcast";
  Shape<Rank> wanted;

  static constexpr Dims extents(const Dims& /*x*/) { return Dims::filled(Rank, dyn); }
  Layout view(const Layout& x) const { return x.broadcast(wanted); }
  bool operator==(const Broadcast&) const = default;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Stretches the axes of extent 1 and adds leading ones. On a tensor it gives a read-only slice.
template <Expr X, std::size_t Rank = 0>
auto broadcast_to(X&& x, const Shape<Rank>& shape) {
  if constexpr (detail::AnyInvalid<X> || Rank < rank_v<X>) {
    static_assert(detail::already_reported<X>,
                  "weft::broadcast_to: the shape has fewer axes than the tensor; give an extent for each of its axes");
    return Invalid{};
  } else if constexpr (detail::Keeps<X, detail::Borrowed> || detail::Keeps<X, detail::FrozenTag>) {
    using Keep = typename std::remove_cvref_t<X>::Keep;
    return detail::derive_as<Strided<const value_t<X>, Rank, Keep>>(x, x.layout().broadcast(shape));
  } else if constexpr (detail::Keeps<X, detail::SharedTag> || (!detail::IsStrided<X> && requires { x.buffer(); })) {
    return detail::derive_as<Slice<const value_t<X>, Rank>>(x, x.layout().broadcast(shape));
  } else {  // also for a small tensor: an expression has room to copy its elements, but not a stretched slice of them
    return detail::make_node(detail::Broadcast<Rank>{{}, shape}, std::forward<X>(x));
  }
}

template <Expr X, std::size_t Rank = 0>
auto broadcast_to(X&& x, const Shape<Rank>& shape, TwoWay /*tag*/) {
  if constexpr (detail::is_traced<std::remove_cvref_t<X>>) {
    return record_two_way_broadcast(x, shape);
  } else {
    const Dims own = x.shape();
    detail::checked_bytes("broadcast", shape, 1);
    if (!detail::may_broadcast(own, shape)) detail::fail_to_broadcast("broadcast", own, shape);
    const Dims common = detail::broadcast_shape(own, shape);
    return weft::broadcast_to(std::forward<X>(x), common.fixed<(Rank > rank_v<X> ? Rank : rank_v<X>)>());
  }
}

template <Expr X, std::size_t Rank, std::same_as<TwoWay>... Tag>
auto broadcast_to(X&& x, const Extent (&shape)[Rank], Tag... tag) {
  return weft::broadcast_to(std::forward<X>(x), detail::to_shape(shape), tag...);
}

}  // namespace WEFT_ISA
}  // namespace weft
