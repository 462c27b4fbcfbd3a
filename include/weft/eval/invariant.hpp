#pragma once

#include <cstddef>

#include "weft/expr/node.hpp"
#include "weft/rewrite/cost.hpp"

// Finds the costly parts of a formula that its types show to be broadcast, such as the root in `x / sqrt(variance)`.
// They are computed once at their own shape, and join the formula as inputs.

namespace weft::detail::inline WEFT_ISA {

constexpr bool surely_stretches(const Dims& from, const Dims& to) {
  bool stretches = false;
  for (std::size_t skip = 0; skip < to.size(); ++skip)
    stretches |= extent_from_end(from, skip) == 1 && to.back(skip) != 1;
  return stretches;
}

/// A division or anything dearer costs more than loading its result.
template <class Operand, class Parent>
concept InvariantIn = formula_cost<Operand>
>= 4 && !TakesAnyShape<Operand> &&
    (surely_stretches(extents_v<Operand>, extents_v<Parent>) ||
     (is_reduced_in_place<Operand> && !is_reduced_in_place<Parent>));

template <class E>
inline constexpr bool has_invariant = false;
template <class Op, class... Operands>
inline constexpr bool has_invariant<Node<Op, Operands...>> =
    ((InvariantIn<Operands, Node<Op, Operands...>> || has_invariant<Operands>) || ...);

}  // namespace weft::detail::inline WEFT_ISA
