#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "weft/rewrite/cost.hpp"
#include "weft/rewrite/markers.hpp"
#include "weft/rewrite/walk.hpp"

// In a tree that runs a few rows at a time, marks each costly formula whose type occurs twice, such as the exponential
// of a softmax. The schedule then computes it once, if both have the same operands.

namespace weft::detail::inline WEFT_ISA {

/// The operators through which rows can be followed from the root.
template <class Op>
concept KeepsRows =
    Op::kind == OpKind::elementwise || Op::kind == OpKind::reduction || std::is_same_v<Op, Separate<true>>;

template <class... Types>
struct TypeList {
  template <class E>
  static constexpr int count = (int{std::is_same_v<E, Types>} + ... + 0);

  template <class... Others>
  TypeList<Types..., Others...> operator+(TypeList<Others...> others) const;
};

/// The reductions and costly formulas of a tree.
template <class E>
struct CostlyParts {
  using Type = TypeList<>;
};
template <KeepsRows Op, class... Operands>
struct CostlyParts<Node<Op, Operands...>> {
  using E = Node<Op, Operands...>;
  using Own = std::conditional_t<Op::kind == OpKind::reduction || (formula_cost<E> >= cost_worth_storing), TypeList<E>,
                                 TypeList<>>;
  using Type = decltype((Own{} + ... + typename CostlyParts<Operands>::Type{}));
};

/// E's place in a tree with these costly parts, in a formula of rank `Rank`, under a node that occurs `Outer` times.
template <class Parts, std::size_t Rank, int Outer, class E>
struct Sharing {
  static constexpr bool somewhere = false;
};
template <class Parts, std::size_t Rank, int Outer, KeepsRows Op, class... Operands>
struct Sharing<Parts, Rank, Outer, Node<Op, Operands...>> {
  using E = Node<Op, Operands...>;
  static constexpr int uses = Parts::template count<E>;
  template <class Operand>
  using Below = Sharing<Parts, Op::kind == OpKind::reduction ? rank_v<Operand> : Rank, uses, Operand>;

  static constexpr bool here = Op::kind == OpKind::elementwise && uses > Outer&& rank_v<E> == Rank &&
                               !is_reduced_in_place<E> && !TakesAnyShape<E>;
  static constexpr bool somewhere = here || (Below<Operands>::somewhere || ...);
};

template <class E>
using SharingIn = Sharing<typename CostlyParts<E>::Type, rank_v<E>, 1, E>;

template <class Place, class E>
auto with_sharing(const E& e) {
  if constexpr (!Place::somewhere) {
    return e;
  } else {
    auto node = e.operands.apply([&]<class... Operands>(const Operands&... operands) {
      return with_operands(e, with_sharing<typename Place::template Below<Operands>>(operands)...);
    });
    if constexpr (Place::here) {
      return node_of_held(Separate<true>{}, std::move(node));
    } else {
      return node;
    }
  }
}

}  // namespace weft::detail::inline WEFT_ISA
