#pragma once

#include "weft/graph/operations/rules.hpp"
#include "weft/ops/attention.hpp"
#include "weft/ops/matmul.hpp"

namespace weft::detail {
namespace product_rules {

inline ValueType infer_matmul(const Attributes& /*attributes*/, Types operands) {
  require_one_type(Matmul::name, operands);
  require_numbers(Matmul::name, operands[0]);
  for (const ValueType& operand : operands) require_axes(Matmul::name, "each operand", operand, 1);
  return {operands[0].type, Matmul::shape(operands[0].shape, operands[1].shape)};
}

inline DType matmul_kernel_type(Types operands, std::size_t position) {
  const DType type = operands[position].type;
  return is_integer(type) && size_of(type) <= 4 ? DType::int32 : wrapping_kernel_type(operands, position);
}

inline ValueType infer_attention(const Attributes& attributes, Types operands) {
  require_floating(Attention::name, operands[0]);
  require_one_type(Attention::name, operands.first(3));
  for (const ValueType& operand : operands.first(3)) require_axes(Attention::name, "each of q, k and v", operand, 2);
  const ValueType mask = operands.size() > 3 ? operands[3] : ValueType{DType::boolean, {}};
  if (is_integer(mask.type)) fail(Attention::name, "the mask must be bool or floating, not ", mask);
  operator_from<Attention>(attributes);
  return {operands[0].type, Attention::shape(operands[0].shape, operands[1].shape, operands[2].shape, mask.shape)};
}

inline DType attention_kernel_type(Types operands, std::size_t position) {
  return operands[position].type == DType::boolean ? DType::boolean : computed_in(operands[0].type);
}

}  // namespace product_rules

void add_product_operations(OperationList& list) {
  list.push_back({.name = Matmul::name,
                  .code = "MatMul",
                  .role = Role::tiled,
                  .least_operands = 2,
                  .most_operands = 2,
                  .infer = product_rules::infer_matmul,
                  .kernel_type = product_rules::matmul_kernel_type});
  list.push_back({.name = Attention::name,
                  .code = "Attention",
                  .least_operands = 3,
                  .most_operands = 4,
                  .defaults = defaults_of<Attention>,
                  .infer = product_rules::infer_attention,
                  .kernel_type = product_rules::attention_kernel_type});
}

}  // namespace weft::detail
