#pragma once

#include <string>

#include "weft/expr/node.hpp"
#include "weft/rewrite/walk.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Replaces a composite operator by the operators that it stands for.
struct ExpandComposites {
  template <class E>
  static constexpr bool matches = NodeOf<E, OpKind::composite>;

  template <class E, class Listener>
  static auto apply(const E& e, Listener listener) {
    if constexpr (is_observed<Listener>) listener->rewrote(std::string(E::Operation::name) + " is expanded");
    return e.operands.apply([&](const auto&... operands) { return e.op.expand(operands...); });
  }
};

}  // namespace weft::detail::inline WEFT_ISA
