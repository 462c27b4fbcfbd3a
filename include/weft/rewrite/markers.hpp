#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "weft/expr/elementwise.hpp"

// The operators that only rewrites make. None changes a value.

namespace weft::detail::inline WEFT_ISA {

/// Gives what is left of a node that node's type and shape.
template <class T, class StaticExtents, std::size_t Rank>
struct Stretch : Elementwise {
  static constexpr std::string_view name = "stretch";
  static constexpr int cost = 0;
  static constexpr DType input(DType /*promoted*/) { return dtype_v<T>; }
  static constexpr Signs sign(DType /*type*/, Signs x) { return x; }
  static constexpr Dims extents(const Dims& /*x*/) { return dims_of<StaticExtents, Rank>; }
  WEFT_INLINE auto operator()(auto x) const { return x; }
};

template <class E>
inline constexpr bool is_stretch = false;
template <class T, class StaticExtents, std::size_t Rank, class X>
inline constexpr bool is_stretch<Node<Stretch<T, StaticExtents, Rank>, X>> = true;

/// `x` in the place of `e`.
template <class E, class X>
WEFT_INLINE auto stretched_like(const E& e, X x) {
  auto node = node_of_held(Stretch<value_t<E>, StaticExtentsOf<E>, rank_v<E>>{}, std::move(x));
  node.sizes = e.sizes;
  return node;
}

/// Keeps the signs that were known of the node which Op replaces.
template <class Op, Sign Known>
struct WithSign : Op {
  static constexpr Signs sign(DType /*type*/, auto... /*operands*/) { return Known; }
};

/// Computes its operand at its own shape, apart from the formula around it. With `Shared`, equal ones run once.
template <bool Shared>
struct Separate : Operator {
  static constexpr OpKind kind = OpKind::reshape;
  static constexpr std::string_view name = "separate";

  static constexpr Signs sign(DType /*type*/, Signs x) { return x; }
  static constexpr Dims extents(const Dims& x) { return x; }
  static Dims shape(const Dims& x) { return x; }
  bool operator==(const Separate&) const = default;
};

}  // namespace weft::detail::inline WEFT_ISA
