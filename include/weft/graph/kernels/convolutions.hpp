#pragma once

#include "weft/graph/kernels/binders.hpp"
#include "weft/ops/conv.hpp"
#include "weft/ops/conv_transpose.hpp"

namespace weft::detail::inline WEFT_ISA {

template <class... Types>
KernelPointer bind_convolution(const GraphNode& node, DType type) {
  const auto bind = [type](const auto& op) {
    return kernel_by_type<Types...>(type, [op]<class T>(T /*tag*/, const Target& target, Arrays x) {
      if (x.size() > 2) return op.template run<T>(target, x[0], x[1], x[2]);
      op.template run<T>(target, x[0], x[1]);
    });
  };
  if (node.op == "conv") return visit_format<Conv>(node.attributes, bind);
  if (node.op == "conv_transpose") return visit_format<ConvTranspose>(node.attributes, bind);
  return nullptr;
}

}  // namespace weft::detail::inline WEFT_ISA
