#pragma once

#include "weft/expr/node.hpp"

namespace weft::detail::inline WEFT_ISA {

/// An operator whose result holds only elements of its first operand.
struct Selection : Operator {
  static constexpr OpKind kind = OpKind::whole;

  template <class... Indices>
  static constexpr Signs sign(DType /*type*/, Signs x, Indices... /*indices*/) {
    return x;
  }
  bool operator==(const Selection&) const = default;
};

}  // namespace weft::detail::inline WEFT_ISA
