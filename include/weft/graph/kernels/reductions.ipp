#pragma once

#include "weft/graph/kernels/reducing.hpp"
#include "weft/ops/cumsum.hpp"

namespace weft::detail::inline WEFT_ISA {

KernelPointer bind_reduction(const GraphNode& node, OperandTypes types) {
  const DType type = types[0];
  if (node.op == "sum") return bind_rule<SumRule, float, double, std::int32_t, std::int64_t>(node, type);
  if (node.op == "prod") return bind_rule<ProductRule, float, double, std::int64_t>(node, type);
  if (node.op == "mean") return bind_rule<MeanRule, float, double>(node, type);
  if (node.op == "var") return bind_rule<SpreadRule<false>, float, double>(node, type);
  if (node.op == "stddev") return bind_rule<SpreadRule<true>, float, double>(node, type);
  if (node.op == "logsumexp") return bind_rule<LogSumExpRule, float, double>(node, type);
  if (node.op != "cumsum") return nullptr;
  return kernel_by_type<float, double, std::int64_t>(
      type, unary_run(operator_from<Cumsum>(node.attributes, node.result.rank())));
}

}  // namespace weft::detail::inline WEFT_ISA
