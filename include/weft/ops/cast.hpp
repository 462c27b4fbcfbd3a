#pragma once

#include <concepts>
#include <string_view>
#include <utility>

#include "weft/expr/elementwise.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

/// The conversion itself is the one that every operand undergoes.
template <class To>
struct Cast : Elementwise {
  static constexpr std::string_view name = "cast";
  static constexpr bool exact = true;
  static constexpr DType input(DType /*promoted*/) { return dtype_v<To>; }
  static constexpr Signs sign(DType /*type*/, Signs x) { return x; }
  WEFT_INLINE auto operator()(auto x) const { return x; }
  void fields(auto& field) { field.fixed("to", dtype_v<To>); }
};

/// X itself if it has that type already.
template <DType Type, Expr X>
WEFT_INLINE decltype(auto) as_type(X&& x) {
  if constexpr (dtype_v<value_t<X>> == Type) {
    return std::forward<X>(x);
  } else {
    return elementwise(Cast<TypeOf<Type>>{}, std::forward<X>(x));
  }
}

/// A node of type `Result` whose kernel works on operands converted to `Computed`.
template <DType Result, DType Computed, class Op, Expr... Operands>
WEFT_INLINE auto converting_node(const Op& op, Operands&&... operands) {
  using Inner = decltype(make_node(op, as_type<Computed>(std::forward<Operands>(operands))...));
  if constexpr (dtype_v<value_t<Inner>> == Result) {
    return make_node(op, as_type<Computed>(std::forward<Operands>(operands))...);
  } else {
    return as_type<Result>(make_node(op, as_type<Computed>(std::forward<Operands>(operands))...));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Integers wrap. A float rounds to the nearest float, or truncates and saturates to an integer, where NaN gives 0.
template <Number To, Expr X>
WEFT_INLINE auto cast(X&& x) {
  return detail::elementwise(detail::Cast<TypeOf<dtype_v<To>>>{}, std::forward<X>(x));
}

}  // namespace WEFT_ISA
}  // namespace weft
