#pragma once

#include "weft/graph/kernels/binders.hpp"
#include "weft/ops/integer_products.hpp"

// All that uses the dot-product instructions, which a processor may lack beside the rest of its instruction set.

namespace weft::detail::inline WEFT_ISA {
namespace dot_products {

template <class Op>
KernelPointer with_zero_points(const Op& op) {
  return KernelPointer(new KernelCalling(
      [op](const Target& target, Arrays x) { op.template run<std::int32_t>(target, x[0], x[1], x[2], x[3]); }));
}

/// Null without the instruction.
template <class Dot = simd::BrainDot>
KernelPointer bfloat16_matmul() {
  if constexpr (simd::has_brain_dot && std::same_as<Dot, simd::BrainDot>) {
    return KernelPointer(
        new KernelCalling([](const Target& target, Arrays x) { DotProduct<Dot>::run(target, x[0], x[1]); }));
  } else {
    return nullptr;
  }
}

}  // namespace dot_products

KernelPointer bind_integer_product(const GraphNode& node, OperandTypes /*types*/) {
  if (node.op == ByteMatmul<>::name) return dot_products::with_zero_points(ByteMatmul<>{});
  if (node.op == ByteConv<channels_first>::name) {
    return visit_format<ByteConv>(node.attributes, [](const auto& op) { return dot_products::with_zero_points(op); });
  }
  return node.op == "bfloat16_matmul" ? dot_products::bfloat16_matmul() : nullptr;
}

}  // namespace weft::detail::inline WEFT_ISA
