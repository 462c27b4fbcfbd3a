#pragma once

#include "weft/graph/kernels/binders.hpp"
#include "weft/graph/operations/spatial_families.hpp"

namespace weft::detail::inline WEFT_ISA {

template <template <Format> class Op, class... Integers>
KernelPointer bind_pool_of(const GraphNode& node, DType type) {
  return visit_format<Op>(node.attributes, [type](const auto& op) {
    return kernel_by_type<float, double, std::int64_t, Integers...>(type, unary_run(op));
  });
}

KernelPointer bind_pool(const GraphNode& node, OperandTypes types) {
  if (node.op == "max_pool") return bind_pool_of<MaxPool, std::int8_t, std::uint8_t, std::uint64_t>(node, types[0]);
  if (node.op == "sum_pool") return bind_pool_of<SumPool>(node, types[0]);
  if (node.op == "avg_pool") return bind_pool_of<AvgPool, std::uint64_t>(node, types[0]);
  return nullptr;
}

}  // namespace weft::detail::inline WEFT_ISA
