#pragma once

#include "weft/graph/kernels/binders.hpp"
#include "weft/graph/operations/spatial_families.hpp"
#include "weft/ops/adaptive_pool.hpp"

namespace weft::detail::inline WEFT_ISA {

KernelPointer bind_resize(const GraphNode& node, OperandTypes types) {
  const auto blend = [&](const auto& op) { return kernel_by_type<float, double>(types[0], unary_run(op)); };
  const auto pick = [&](const auto& op) { return kernel_by_size(types[0], unary_run(op)); };
  if (node.op == "adaptive_avg_pool") return visit_format<AdaptiveAvgPool>(node.attributes, blend);
  if (node.op == "upsample_bilinear") return visit_format<UpsampleBilinear>(node.attributes, blend);
  if (node.op == "upsample_nearest") return visit_format<UpsampleNearest>(node.attributes, pick);
  return nullptr;
}

}  // namespace weft::detail::inline WEFT_ISA
