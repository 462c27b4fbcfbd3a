#pragma once

#include <cstddef>

#include "weft/core/dims.hpp"

// Orders and ranks. In an order, axis `i` of the result is axis `order[i]` of the operand.

namespace weft::detail::inline WEFT_ISA {

constexpr bool is_natural_order(const Dims& order) { return order == natural_order(order.size()); }

/// The one order that does `first` and then `second`.
constexpr Dims composed_order(const Dims& first, const Dims& second) { return permuted(first, second); }

constexpr bool orders_cancel(const Dims& first, const Dims& second) {
  return first.size() == second.size() && is_natural_order(composed_order(first, second));
}

/// `shape` with extents of 1 in front, as broadcasting sees it beside an operand of that rank.
constexpr Dims aligned_shape(const Dims& shape, std::size_t rank) {
  Dims aligned = Dims::filled(rank > shape.size() ? rank - shape.size() : 0, 1);
  for (const Index extent : shape) aligned.push_back(extent);
  return aligned;
}

/// The shape of an operand once a permutation of its elementwise user has moved onto it.
constexpr Dims lifted_shape(const Dims& shape, const Dims& order) {
  return permuted(aligned_shape(shape, order.size()), order);
}

}  // namespace weft::detail::inline WEFT_ISA
