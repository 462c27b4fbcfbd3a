#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/ops/bitwise.hpp"
#include "weft/ops/division.hpp"
#include "weft/rewrite/fold_literals.hpp"
#include "weft/rewrite/markers.hpp"
#include "weft/rewrite/rules/sign_rules.hpp"
#include "weft/rewrite/walk.hpp"

namespace weft::detail::inline WEFT_ISA {

template <DType From, DType To, Sign Known, bool SignBitClear, class L>
constexpr OperandFacts facts_of() {
  OperandFacts facts = {cast_signs(From, To, {Known, SignBitClear})};
  if constexpr (!std::is_void_v<L>) {
    facts.constant = Known != Sign::never;
    if constexpr (!is_floating(L::type)) facts.integer = static_cast<std::int64_t>(L::value);
  }
  return facts;
}

/// All that the rules need of an operand. Few such types exist, so a rule is evaluated once for many nodes.
template <DType From, Sign Known, bool SignBitClear, class L>
struct OperandKind {
  static constexpr DType type = From;
  template <DType To>
  static constexpr OperandFacts facts = facts_of<From, To, Known, SignBitClear, L>();
};

template <class Op, class... Kinds>
constexpr Simplification simplification_for() {
  constexpr DType type = Op::template input_type<Op>(Kinds::type...);
  const OperandFacts facts[] = {Kinds::template facts<type>..., {}};
  return simplification_of(Op::name, type, facts[0], facts[1]);
}

template <class Op, class... Kinds>
inline constexpr Simplification simplification_of_kinds = simplification_for<Op, Kinds...>();

// It has a name because g++ 16 crashes on braces in the template below.
inline constexpr Simplification no_simplification = {};

template <class E>
inline constexpr Simplification simplification = no_simplification;
template <class Op, class... Operands>
  requires(Op::kind == OpKind::elementwise)
inline constexpr Simplification simplification<Node<Op, Operands...>> =
    simplification_of_kinds<Op, OperandKind<dtype_v<value_t<Operands>>, signs_of<Operands>.sign,
                                            signs_of<Operands>.sign_bit_clear, typename LiteralIn<Operands>::Type>...>;

template <class E>
concept Simplifies = simplification<E>
.becomes != Becomes::itself && !has_side_effects<E>;

/// The simplifications of `rules/sign_rules.hpp`.
struct UseSigns {
  template <class E>
  static constexpr bool matches = Simplifies<E>;

  template <class Op, class... Operands, class Listener>
  static auto apply(const Node<Op, Operands...>& e, Listener listener) {
    using E = Node<Op, Operands...>;
    constexpr Simplification rule = simplification<E>;
    tell_rewrite(listener, rule.text);
    if constexpr (rule.becomes == Becomes::constant) {
      return stretched_like(e, literal_scalar<value_t<E>, rule.number>());
    } else {
      auto rest = remainder_of(e);
      using Rest = decltype(rest);
      // With one operand that has axes, the node had that operand's shape.
      constexpr bool same_shape = rank_v<Rest> == rank_v<E> && ((rank_v<Operands> != 0 ? 1 : 0) + ...) <= 1;
      if constexpr (same_shape && std::is_same_v<value_t<Rest>, value_t<E>> && (IsNode<Rest> || InMemory<Rest>)) {
        return rest;
      } else {
        return stretched_like(e, std::move(rest));
      }
    }
  }

 private:
  template <class E>
  static auto remainder_of(const E& e) {
    constexpr Simplification rule = simplification<E>;
    const auto replace_by = [&]<class Op>(Op /*op*/, auto... others) {
      return node_of_held(WithSign<Op, E::signs.sign>{}, OperandOf<0, E>(slot<0>(e.operands)), std::move(others)...);
    };
    if constexpr (rule.becomes == Becomes::operand) {
      return slot<rule.operand>(e.operands);
    } else if constexpr (rule.becomes == Becomes::unary) {
      return replace_by(Negate{});
    } else if constexpr (rule.becomes == Becomes::binary) {
      return replace_by(std::conditional_t<rule.name == Rem::name, Rem, TruncDiv>{}, slot<1>(e.operands));
    } else {
      return replace_by(std::conditional_t<rule.name == BitAnd::name, BitAnd, ShiftRight>{},
                        literal_scalar<value_t<E>, rule.number>());
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
