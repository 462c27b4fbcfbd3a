#pragma once

#include "weft/graph/kernels/binders.hpp"
#include "weft/graph/operations/row_norms.hpp"
#include "weft/ops/softmax.hpp"

namespace weft::detail::inline WEFT_ISA {

template <class Op>
KernelPointer bind_softmax(const GraphNode& node, DType type) {
  return kernel_by_type<float, double>(type, unary_run(operator_from<Op>(node.attributes, node.result.rank())));
}

template <class Rows>
KernelPointer bind_row_norm(const GraphNode& node, OperandTypes types) {
  const AnyRowNorm<Rows> norm(node.attributes, types.size());
  return kernel_by_type<float, double>(types[0], [norm]<class T>(T /*tag*/, const Target& target, Arrays x) {
    const Array& out = target.out;
    if (x.size() == 3) return norm.template on<true, true>(out.shape()).template run<T>(out, x[0], x[1], x[2]);
    if (norm.has_gamma) return norm.template on<true, false>(out.shape()).template run<T>(out, x[0], x[1]);
    if (norm.has_beta) return norm.template on<false, true>(out.shape()).template run<T>(out, x[0], x[1]);
    norm.template on<false, false>(out.shape()).template run<T>(out, x[0]);
  });
}

KernelPointer bind_norm(const GraphNode& node, OperandTypes types) {
  if (node.op == "softmax") return bind_softmax<SoftmaxOf<false>>(node, types[0]);
  if (node.op == "log_softmax") return bind_softmax<SoftmaxOf<true>>(node, types[0]);
  if (node.op == "layer_norm") return bind_row_norm<TrailingRows<true>>(node, types);
  if (node.op == "rms_norm") return bind_row_norm<TrailingRows<false>>(node, types);
  if (node.op == "group_norm") return bind_row_norm<GroupRows>(node, types);
  return nullptr;
}

}  // namespace weft::detail::inline WEFT_ISA
