#pragma once

#include "weft/graph/operations/rules.hpp"
#include "weft/ops/scatter.hpp"

namespace weft::detail {
namespace scatter_rules {

inline ValueType infer(const Attributes& attributes, Types operands) {
  const ValueType &x = operands[0], &indices = operands[1], &updates = operands[2];
  if (x.type != updates.type) fail(Scatter::name, "updates ", updates, " must have the type of ", x);
  if (!is_integer(indices.type) || indices.type == DType::uint64)
    fail(Scatter::name, "the indices must be integers that int64 holds, not ", indices);
  require_rank(Scatter::name, "the tensor of indices", indices, x.rank());
  require_rank(Scatter::name, "the tensor of updates", updates, x.rank());
  return {x.type, operator_from<Scatter>(attributes, x.rank()).shape(x.shape, indices.shape, updates.shape)};
}

}  // namespace scatter_rules

void add_scatter_operation(OperationList& list) {
  list.push_back(
      {.name = Scatter::name,
       .code = "Scatter",
       .least_operands = 3,
       .most_operands = 3,
       .defaults = defaults_of<Scatter>,
       .infer = scatter_rules::infer,
       .kernel_type = [](Types operands,
                         std::size_t position) { return position == 1 ? DType::int64 : operands[position].type; },
       .order = ResultOrder::like_first,
       .may_fail = true});
}

}  // namespace weft::detail
