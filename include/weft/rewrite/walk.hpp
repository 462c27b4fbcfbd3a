#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/expr/node.hpp"

// A rule is a struct with `matches<E>`, which is true for the nodes that it changes, and `apply(node, listener)`, which
// gives a tree of the same type, shape and values. A tree that no rule matches is never copied.

namespace weft::detail::inline WEFT_ISA {

/// The listener of an ordinary assignment. `explain` passes a pointer to an Observer instead.
struct Unobserved {};

template <class Listener>
inline constexpr bool is_observed = !std::is_same_v<Listener, Unobserved>;

template <class Listener>
WEFT_INLINE void tell_rewrite([[maybe_unused]] Listener listener, [[maybe_unused]] std::string_view rewrite) {
  if constexpr (is_observed<Listener>) listener->rewrote(rewrite);
}

template <std::size_t I, class E>
using OperandOf = std::remove_cvref_t<decltype(slot<I>(std::declval<const E&>().operands))>;

template <class E, class Op>
inline constexpr bool is_node = false;
template <class Op, class... Operands>
inline constexpr bool is_node<Node<Op, Operands...>, Op> = true;

/// E over other operands. An elementwise node keeps its shape, which may be more than its operands stretch to.
template <class E, class... Operands>
auto with_operands(const E& e, Operands&&... operands) {
  auto node = node_of_held(e.op, std::forward<Operands>(operands)...);
  node.sizes = e.sizes;
  return node;
}

template <class E, class... Rules>
inline constexpr bool matches_somewhere = false;
template <class Op, class... Operands, class... Rules>
inline constexpr bool matches_somewhere<Node<Op, Operands...>, Rules...> =
    (matches_somewhere<Operands, Rules...> || ...) || (Rules::template matches<Node<Op, Operands...>> || ...);

template <class Rule, class... Later, class E, class Listener>
auto apply_first_match(E node, Listener listener) {
  if constexpr (Rule::template matches<E>) {
    return Rule::apply(node, listener);
  } else if constexpr (sizeof...(Later) > 0) {
    return apply_first_match<Later...>(std::move(node), listener);
  } else {
    return node;
  }
}

/// Applies the rules from the leaves up, so that each sees what became of its operands.
template <class... Rules, class E, class Listener>
auto rewritten(const E& e, Listener listener) {
  if constexpr (!matches_somewhere<E, Rules...>) {
    return e;
  } else {
    return e.operands.apply([&](const auto&... operands) {
      using Rebuilt = decltype(with_operands(e, rewritten<Rules...>(operands, listener)...));
      if constexpr ((Rules::template matches<Rebuilt> || ...)) {
        return apply_first_match<Rules...>(with_operands(e, rewritten<Rules...>(operands, listener)...), listener);
      } else {
        return with_operands(e, rewritten<Rules...>(operands, listener)...);
      }
    });
  }
}

}  // namespace weft::detail::inline WEFT_ISA
