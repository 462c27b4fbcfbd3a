#pragma once

#include "weft/expr/node.hpp"

namespace weft::detail::inline WEFT_ISA {

template <class E>
inline constexpr bool has_composite = count_nodes<E, OpKind::composite> > 0;

/// The tree with each composite operator replaced by the operators that it stands for.
template <class E>
auto expand_composites(const E& e) {
  if constexpr (!has_composite<E>) {
    return e;
  } else {
    return e.operands.apply([&](const auto&... operands) {
      if constexpr (NodeOf<E, OpKind::composite>) {
        return e.op.expand(expand_composites(operands)...);
      } else {
        return node_of_held(e.op, expand_composites(operands)...);
      }
    });
  }
}

}  // namespace weft::detail::inline WEFT_ISA
