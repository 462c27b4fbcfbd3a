#pragma once

#include <cstddef>

#include "weft/expr/node.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Rough cycles for one vector of the elementwise operators at the top of a tree.
template <class E>
inline constexpr int formula_cost = 0;
template <class Op, class... Operands>
  requires(Op::kind == OpKind::elementwise)
inline constexpr int formula_cost<Node<Op, Operands...>> = (Op::cost + ... + formula_cost<Operands>);

/// A division and one more operation cost more than storing their result and loading it again.
inline constexpr int cost_worth_storing = 6;

/// Whether E is made of numbers and of reductions that keep their axes, so that some run-time extent is 1.
template <class E>
inline constexpr bool is_reduced_in_place = rank_v<E> == 0;
template <class Op, class... Operands>
inline constexpr bool is_reduced_in_place<Node<Op, Operands...>> =
    rank_v<Node<Op, Operands...>> == 0 ||
    (Op::kind == OpKind::reduction ? ((rank_v<Operands> == rank_v<Node<Op, Operands...>>)&&...)
                                   : Op::kind == OpKind::elementwise && (is_reduced_in_place<Operands> && ...));

}  // namespace weft::detail::inline WEFT_ISA
