#pragma once

#include "weft/graph/operations/rules.hpp"

// "require" is its operand if a condition holds, and otherwise an error. As a late attribute, the condition is checked
// once for each plan and costs nothing in a run.

namespace weft::detail {
namespace require_rules {

inline ValueType infer(const Attributes& attributes, Types x) {
  if (!attributes.flag("holds")) fail("require", attributes.text("message"));
  return x[0];
}

inline ValueId expand(Graph& /*graph*/, const Attributes& /*attributes*/, std::span<const ValueId> operands) {
  return operands[0];
}

}  // namespace require_rules

void add_require_operation(OperationList& list) {
  list.push_back({.name = "require",
                  .code = "Require",
                  .role = Role::composite,
                  .defaults =
                      [] {
                        return Attributes{{"holds", true}, {"message", ""}};
                      },
                  .infer = require_rules::infer,
                  .expand = require_rules::expand});
}

}  // namespace weft::detail
