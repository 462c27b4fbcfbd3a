#pragma once

#include "weft/graph/kernels/binders.hpp"
#include "weft/ops/attention.hpp"
#include "weft/ops/matmul.hpp"

namespace weft::detail::inline WEFT_ISA {

KernelPointer bind_product(const GraphNode& node, OperandTypes types) {
  if (node.op == Matmul::name) {
    return kernel_by_type<float, double, std::int32_t, std::int64_t>(
        types[0], []<class T>(T /*tag*/, const Target& target, Arrays x) { Matmul::run<T>(target, x[0], x[1]); });
  }
  if (node.op != Attention::name) return nullptr;
  const auto op = operator_from<Attention>(node.attributes);
  return kernel_by_type<float, double>(types[0], [op]<class T>(T /*tag*/, const Target& target, Arrays x) {
    if (x.size() > 3) return op.run<T>(target.out, x[0], x[1], x[2], x[3]);
    op.run<T>(target.out, x[0], x[1], x[2]);
  });
}

}  // namespace weft::detail::inline WEFT_ISA
