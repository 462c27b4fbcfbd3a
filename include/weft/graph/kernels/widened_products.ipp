#pragma once

#include <memory>

#include "weft/graph/kernels/binders.hpp"
#include "weft/kernels/map.hpp"
#include "weft/kernels/panels.hpp"

namespace weft::detail::inline WEFT_ISA {
namespace widened_products {

/// A product of bfloat16 on the kernel for floats, where the processor has no instruction for it.
class WidenedMatmul final : public BoundKernel {
 public:
  WidenedMatmul() {
    const DType floats[] = {DType::float32, DType::float32};
    const DType given = DType::bfloat16;
    matmul_ = bind_kernel({.op = "matmul"}, floats);
    cast_ = bind_elementwise({.op = "cast", .attributes = {{"to", DType::float32}}}, {&given, 1});
  }

  void run(const Target& target, Arrays operands) const override {
    Scratch scratch;
    const Array floats[] = {widened(scratch, operands[0]), widened(scratch, operands[1])};
    matmul_->run(target, floats);
  }

 private:
  /// A constant is converted once and stays a constant, so that the kernel can keep its packed form.
  Array widened(Scratch& scratch, const Array& array) const {
    const auto convert = [&](float* form) {
      const Formula formula = {cast_.run, cast_.state.get(), &copiers_for<2 | 4>, cast_.cycles};
      map(array_of(form, array.shape()), {formula, {&array, 1}, DType::float32});
    };
    const auto* kept = cached_form<float>(array, "cast", static_cast<Index>(DType::float32), array.count(), convert);
    if (kept != nullptr) return array_of(kept, array.shape(), row_major_strides(array.shape()), array.cache);
    const Array copy = temporary(scratch, DType::float32, array.shape());
    convert(copy.as<float>());
    return copy;
  }

  KernelPointer matmul_;
  BoundElementwise cast_;
};

}  // namespace widened_products

KernelPointer bind_widened_product(const GraphNode& node, OperandTypes /*types*/) {
  return node.op == "bfloat16_matmul" ? std::make_unique<widened_products::WidenedMatmul>() : nullptr;
}

}  // namespace weft::detail::inline WEFT_ISA
