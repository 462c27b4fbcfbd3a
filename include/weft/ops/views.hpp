#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <utility>

#include "weft/core/layout.hpp"
#include "weft/expr/node.hpp"
#include "weft/ops/axes.hpp"
#include "weft/tensor/create.hpp"
#include "weft/tensor/derive.hpp"

// Layout arithmetic. On a tensor these give a slice of the same elements; on an expression, a lazy node.

namespace weft {
namespace detail::inline WEFT_ISA {

struct ViewOperator : Operator {
  static constexpr OpKind kind = OpKind::view;
  static constexpr Signs sign(DType /*type*/, Signs x) { return x; }
  bool operator==(const ViewOperator&) const = default;
};

/// `StaticOrder` is the order as Extents, or DynamicExtents if that is known only at run time.
template <class StaticOrder>
struct Permute : ViewOperator {
  static constexpr std::string_view name = "permute";
  static constexpr bool checked_when_static = !std::same_as<StaticOrder, DynamicExtents>;
  Dims order;

  static constexpr Dims extents(const Dims& x) {
    return checked_when_static ? permuted(x, dims_of<StaticOrder, 0>) : Dims::filled(x.size(), dyn);
  }
  WEFT_INLINE Layout view(const Layout& x) const {
    return Layout::unchecked(permuted(x.shape, order), permuted(x.strides, order), x.offset);
  }
  void fields(auto& field) { field("order", order); }
  bool operator==(const Permute&) const = default;
};

/// `Kinds` are the types of the subscripts.
template <class... Kinds>
struct Slicing : ViewOperator {
  static constexpr std::string_view name = "slice";
  static constexpr std::array<Subscript, sizeof...(Kinds)> kinds = {subscript_like<Kinds>...};
  std::array<Subscript, sizeof...(Kinds)> subscripts;

  static constexpr Dims extents(const Dims& x) { return sliced_extents(x, kinds); }
  Layout view(const Layout& x) const { return x.slice(subscripts); }
  bool operator==(const Slicing&) const = default;
};

/// Flips, or adds or drops an axis of extent 1, whichever member of Layout `Change` is.
template <Layout (Layout::*Change)(Index) const, int AddedAxes>
struct AxisChange : ViewOperator {
  static constexpr std::string_view name = AddedAxes == 0 ? "flip" : (AddedAxes > 0 ? "unsqueeze" : "squeeze");
  Index axis;

  static constexpr Dims extents(const Dims& x) {
    return AddedAxes == 0 ? x : Dims::filled(x.size() + static_cast<std::size_t>(AddedAxes), dyn);
  }
  Layout view(const Layout& x) const { return (x.*Change)(axis); }
  bool operator==(const AxisChange&) const = default;
};

template <class Op, Expr X>
WEFT_INLINE auto apply_view(const Op& op, X&& x) {
  if constexpr (AnyInvalid<X>) {
    return Invalid{};
  } else if constexpr (Derivable<X>) {
    return derive<Op::extents(extents_v<X>)>(x, op.view(x.layout()));
  } else {
    return make_node(op, std::forward<X>(x));
  }
}

template <class Op, Expr X>
auto change_axis(X&& x, Index axis) {
  constexpr bool ok = AnyInvalid<X> || (Op::name == "unsqueeze" ? rank_v<X> < max_rank : rank_v < X >> 0);
  static_assert(ok, "weft: there is no axis to flip or squeeze, or no room for another; keep the rank between 0 and 8");
  if constexpr (ok) {
    return apply_view(Op{{}, axis}, std::forward<X>(x));
  } else {
    return Invalid{};
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Axis `i` of the result is axis `order[i]` of `x`.
template <Expr X, std::size_t Count = 0>
auto permute(X&& x, const Shape<Count>& order) {
  if constexpr (Count != rank_v<X> && !detail::AnyInvalid<X>) {
    static_assert(detail::never<X>, "weft::permute: the order misses or repeats an axis; list every axis once");
    return Invalid{};
  } else {
    return detail::apply_view(detail::Permute<DynamicExtents>{{}, detail::checked_order(order, Count)},
                              std::forward<X>(x));
  }
}
template <Expr X, std::size_t Count>
auto permute(X&& x, const Extent (&order)[Count]) {
  return weft::permute(std::forward<X>(x), detail::to_shape(order));
}
template <Expr X, Index... Order>
WEFT_INLINE auto permute(X&& x, StaticAxes<Order...> /*order*/) {
  constexpr std::size_t rank = rank_v<X>;
  if constexpr (sizeof...(Order) != rank || !detail::AxesOf<StaticAxes<Order...>, rank>::valid) {
    static_assert(detail::already_reported<X>,
                  "weft::permute: the order misses or repeats an axis; list every axis once");
    return Invalid{};
  } else {
    using StaticOrder = Extents<(Order < 0 ? Order + Index{rank} : Order)...>;
    return detail::apply_view(detail::Permute<StaticOrder>{{}, StaticOrder::dims}, std::forward<X>(x));
  }
}

/// Reverses the axes, as NumPy's does.
template <Expr X>
WEFT_INLINE auto transpose(X&& x) {
  return [&]<std::size_t... Axis>(std::index_sequence<Axis...>) WEFT_INLINE_LAMBDA {
    return weft::permute(std::forward<X>(x), StaticAxes<Index{rank_v<X> - 1 - Axis}...>{});
  }
  (std::make_index_sequence<rank_v<X>>{});
}

/// Swaps two axes, as PyTorch's does.
template <Expr X>
auto transpose(X&& x, Extent first, Extent second) {
  Dims order = detail::natural_order(rank_v<X>);
  std::swap(order[detail::checked_axis("transpose", first, rank_v<X>)],
            order[detail::checked_axis("transpose", second, rank_v<X>)]);
  return weft::permute(std::forward<X>(x), order.fixed<rank_v<X>>());
}

template <Expr X>
auto flip(X&& x, Extent axis) {
  return detail::change_axis<detail::AxisChange<&Layout::flip, 0>>(std::forward<X>(x), axis);
}

/// Drops an axis of extent 1.
template <Expr X>
auto squeeze(X&& x, Extent axis) {
  return detail::change_axis<detail::AxisChange<&Layout::squeeze, -1>>(std::forward<X>(x), axis);
}

/// Inserts an axis of extent 1.
template <Expr X>
auto unsqueeze(X&& x, Extent axis) {
  return detail::change_axis<detail::AxisChange<&Layout::unsqueeze, 1>>(std::forward<X>(x), axis);
}

}  // namespace WEFT_ISA
}  // namespace weft
