#pragma once

#include <cstddef>
#include <type_traits>

#include "weft/ops/views.hpp"
#include "weft/rewrite/rules/permutations.hpp"
#include "weft/rewrite/walk.hpp"

// Adjacent transposes. A transpose of a tensor is a layout and not a node, and most orders are known only at run time,
// so the rest happens as the tree is lowered: a transpose sinks onto its formula's inputs, where it cancels.

namespace weft::detail::inline WEFT_ISA {

template <class E>
inline constexpr bool is_permutation = false;
template <class Order, class X>
inline constexpr bool is_permutation<Node<Permute<Order>, X>> = true;

/// One that moves nothing still fixes the shape at which an `index<axis>()` under it counts.
template <class E>
inline constexpr bool is_needless_permutation = false;
template <class Order, class X>
inline constexpr bool is_needless_permutation<Node<Permute<Order>, X>> = is_permutation<X> ||
                                                                         (Permute<Order>::checked_when_static &&
                                                                          !TakesAnyShape<X> &&
                                                                          is_natural_order(dims_of<Order, 0>));

struct ReduceTransposes {
  template <class E>
  static constexpr bool matches = is_needless_permutation<E>;

  template <class Order, class X, class Listener>
  static auto apply(const Node<Permute<Order>, X>& e, Listener listener) {
    const X& x = slot<0>(e.operands);
    if constexpr (is_permutation<X>) {
      return composed(e.op, x.op, slot<0>(x.operands), listener);
    } else {
      tell_rewrite(listener, "a transpose that moves nothing is dropped");
      return x;
    }
  }

 private:
  template <class Second, class First, class X, class Listener>
  static auto composed(const Permute<Second>& second, const Permute<First>& first, const X& x, Listener listener) {
    const Dims order = composed_order(first.order, second.order);
    tell_rewrite(listener, is_natural_order(order) ? "two transposes cancel" : "two transposes become one");
    if constexpr (!Permute<First>::checked_when_static || !Permute<Second>::checked_when_static) {
      return node_of_held(Permute<DynamicExtents>{{}, order}, X(x));
    } else if constexpr (orders_cancel(First::dims, Second::dims) && !TakesAnyShape<X>) {
      return x;
    } else {
      using Order = typename ExtentsFor<composed_order(First::dims, Second::dims)>::Type;
      return node_of_held(Permute<Order>{{}, order}, X(x));
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
