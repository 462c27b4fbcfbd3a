#pragma once

#include <string>

#include "weft/expr/node.hpp"
#include "weft/rewrite/markers.hpp"
#include "weft/rewrite/walk.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Replaces a composite operator by the operators that it stands for.
struct ExpandComposites {
  template <class E>
  static constexpr bool matches = NodeOf<E, OpKind::composite>;

  template <class E, class Listener>
  static auto apply(const E& e, Listener listener) {
    if constexpr (is_observed<Listener>) listener->rewrote(std::string(E::Operation::name) + " is expanded");
    return e.operands.apply([&](const auto&... operands) { return e.op.expand(at_own_shape(operands)...); });
  }

 private:
  /// Otherwise an `index<axis>()` in it would count along the formula around the composite.
  template <class X>
  static decltype(auto) at_own_shape(const X& x) {
    if constexpr (TakesAnyShape<X>) {
      return make_node(Separate<false>{}, x);
    } else {
      return x;
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
