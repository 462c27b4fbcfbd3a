#pragma once

#include <string>

#include "weft/graph/kernels/binding.hpp"

namespace weft::detail::inline WEFT_ISA {

[[noreturn]] inline void fail_to_bind(const GraphNode& node, std::span<const DType> operands) {
  std::string listed;
  for (const DType type : operands) listed.append(listed.empty() ? "" : ", ").append(to_string(type));
  fail(node.op, "there is no kernel for operands of types ", listed);
}

// Each group is one function, defined in a file of this folder, that gives nothing for the operators of others.

std::unique_ptr<BoundKernel> bind_kernel(const GraphNode& node, std::span<const DType> operands) {
#define WEFT_KERNEL_GROUP(function)                                                \
  std::unique_ptr<BoundKernel> function(const GraphNode&, std::span<const DType>); \
  if (auto kernel = function(node, operands)) return kernel
  WEFT_KERNEL_GROUP(bind_product);
  WEFT_KERNEL_GROUP(bind_integer_product);
  WEFT_KERNEL_GROUP(bind_widened_product);
  WEFT_KERNEL_GROUP(bind_float_convolution);
  WEFT_KERNEL_GROUP(bind_wide_convolution);
  WEFT_KERNEL_GROUP(bind_pool);
  WEFT_KERNEL_GROUP(bind_norm);
  WEFT_KERNEL_GROUP(bind_reduction);
  WEFT_KERNEL_GROUP(bind_ordering);
  WEFT_KERNEL_GROUP(bind_movement);
  WEFT_KERNEL_GROUP(bind_resize);
  WEFT_KERNEL_GROUP(bind_scatter);
#undef WEFT_KERNEL_GROUP
  fail_to_bind(node, operands);
}

BoundElementwise bind_elementwise(const GraphNode& node, std::span<const DType> operands) {
#define WEFT_STEP_GROUP(function)                                      \
  BoundElementwise function(const GraphNode&, std::span<const DType>); \
  if (auto step = function(node, operands); step.run != nullptr) return step
  WEFT_STEP_GROUP(bind_arithmetic_step);
  WEFT_STEP_GROUP(bind_activation_step);
  WEFT_STEP_GROUP(bind_conversion_step);
  WEFT_STEP_GROUP(bind_logic_step);
  WEFT_STEP_GROUP(bind_cmath_step);
  WEFT_STEP_GROUP(bind_quantized_step);
#undef WEFT_STEP_GROUP
  fail_to_bind(node, operands);
}

}  // namespace weft::detail::inline WEFT_ISA
