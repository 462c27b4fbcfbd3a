#pragma once

#include "weft/graph/kernels/binders.hpp"
#include "weft/ops/scatter.hpp"

namespace weft::detail::inline WEFT_ISA {

KernelPointer bind_scatter(const GraphNode& node, OperandTypes types) {
  if (node.op != Scatter::name) return nullptr;
  const auto op = operator_from<Scatter>(node.attributes, node.result.rank());
  const auto run = visit_dtype(types[0], []<class T>(T /*tag*/) { return &Scatter::run<T>; });
  return KernelPointer(
      new KernelCalling([op, run](const Target& target, Arrays x) { (op.*run)(target.out, x[0], x[1], x[2]); }));
}

}  // namespace weft::detail::inline WEFT_ISA
