#pragma once

#include <concepts>
#include <cstddef>

#include "weft/eval/fused_loop.hpp"
#include "weft/eval/invariant.hpp"
#include "weft/eval/terms.hpp"
#include "weft/rewrite/markers.hpp"

// Only the shapes can tell whether `exp(column)` is broadcast in `exp(column) * matrix`. If it is, it is computed first
// and takes its tensor's place among the inputs, and a second form of the formula runs, which has a switch around each
// such part. Switches in the usual loop would cost it a tenth of its speed.

namespace weft::detail::inline WEFT_ISA {

/// Whether E is a floating formula of numbers and one tensor, with that tensor's type and shape.
template <class E>
inline constexpr bool is_function_of_one = InMemory<E>&& std::floating_point<value_t<E>>;
template <class Op, class... Operands>
inline constexpr bool is_function_of_one<Node<Op, Operands...>> =
    Op::kind == OpKind::elementwise && ((IsScalar<Operands> ? 0 : 1) + ...) == 1 &&
    !is_stretch<Node<Op, Operands...>> &&
    ((is_function_of_one<Operands> && std::same_as<value_t<Operands>, value_t<Node<Op, Operands...>>>) || ...);

template <class Operand, class Parent>
concept MayBeInvariantIn = (formula_cost<Operand> >= cost_worth_storing) && is_function_of_one<Operand> &&
                           !is_function_of_one<Parent> && !all_static(extents_v<Operand>) &&
                           !InvariantIn<Operand, Parent>;

template <class E, class Parent = E>
inline constexpr bool has_switch = false;
template <class Op, class... Operands, class Parent>
  requires(Op::kind == OpKind::elementwise && !InvariantIn<Node<Op, Operands...>, Parent>)
inline constexpr bool has_switch<Node<Op, Operands...>, Parent> =
    (((rank_v<Operands> != 0 ? 1 : 0) + ...) > 1 && (MayBeInvariantIn<Operands, Node<Op, Operands...>> || ...)) ||
    (has_switch<Operands, Node<Op, Operands...>> || ...);

/// A second form of a long formula would cost more to compile than it is likely to gain.
template <class E>
concept HasLateInvariant = has_switch<E> && !has_seam<TermOf<E>>;

/// A formula of one input, or just that input if it holds the formula's values already.
template <class Term>
struct SwitchedTerm : Term {
  bool is_computed;
  InputTerm<typename Term::Value> computed;

  template <std::size_t N>
  WEFT_INLINE void start(const Stream* streams, SplatRoom* rooms, Index row) {
    Term::template start<N>(streams, rooms, row);
    computed.template start<N>(streams, rooms, row);
  }

  template <std::size_t N, class Count>
  WEFT_INLINE simd::Pack<typename Term::Value, N> next(Count count) {
    return is_computed ? computed.template next<N>(count) : Term::template next<N>(count);
  }
};

/// A formula with only its general loop.
template <class T, class Term>
Formula plain_formula_of(const Term& term) {
  using Fused = FusedLoop<T, Term>;
  return {Fused::run_plainly, &term, &copiers_for<Term::element_sizes | sizeof(T)>, Fused::cycles};
}

/// Computing a part first takes about as long as this many cycles of the loop.
inline constexpr double cycles_to_hoist = 256;

template <class E>
bool pays_to_hoist(Index own_size, Index broadcast_size) {
  return static_cast<double>(broadcast_size - own_size) * formula_cost<E> >= cycles_to_hoist * simd::lanes<value_t<E>>;
}

/// Like `term_of`, with the switches. It calls `compute(node, formula, input)` for each part that pays, and
/// moves `input` past E's inputs. The root is its own parent.
template <class E, class Parent, class Compute>
auto switched_term_of(const E& e, const Parent& parent, Array*& input, const Compute& compute) {
  if constexpr (MayBeInvariantIn<E, Parent>) {
    const auto term = term_of(e);
    const bool is_hoisted = pays_to_hoist<E>(e.size(), parent.size());
    if (is_hoisted) compute(&e, plain_formula_of<value_t<E>>(term), *input);
    ++input;
    return SwitchedTerm<TermOf<E>>{term, is_hoisted, {nullptr, 0}};
  } else if constexpr (has_switch<E, Parent>) {
    return e.operands.apply([&](const auto&... operands) {
      using Term = OperatorTerm<typename E::Operation, decltype(switched_term_of(operands, e, input, compute))...>;
      return Term{{switched_term_of(operands, e, input, compute)}..., e.op};
    });
  } else {
    input += TermOf<E, Parent>::inputs;
    return term_of<E, Parent>(e);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
