#pragma once

#include "weft/graph/operations/rules.hpp"
#include "weft/graph/operations/spatial_families.hpp"
#include "weft/ops/adaptive_pool.hpp"
#include "weft/ops/conv.hpp"
#include "weft/ops/conv_transpose.hpp"

namespace weft::detail {
namespace spatial_rules {

template <template <Format> class Op>
ValueType infer_convolution(const Attributes& attributes, Types operands) {
  constexpr std::string_view name = Op<channels_first>::name;
  const ValueType& x = operands[0];
  require_one_type(name, operands);
  require_numbers(name, x);
  require_axes(name, "the input", x, 3);
  require_rank(name, "the weight", operands[1], x.rank());
  if (operands.size() > 2) require_rank(name, "the bias", operands[2], 1);
  return {x.type, visit_format<Op>(attributes, [&](const auto& op) {
            return op.shape(x.shape, operands[1].shape, operands.size() > 2 ? operands[2].shape : Dims{dyn});
          })};
}

/// For an operator of one operand, which `Check` accepts. `Rank` is the only one that it takes, if not 0.
template <template <Format> class Op, auto Check, std::size_t Rank = 0>
ValueType infer_windows(const Attributes& attributes, Types x) {
  constexpr std::string_view name = Op<channels_first>::name;
  Check(name, x[0]);
  if (Rank != 0) require_rank(name, "the input", x[0], Rank);
  require_axes(name, "the input", x[0], 3);
  return {x[0].type, visit_format<Op>(attributes, [&](const auto& op) { return op.shape(x[0].shape); })};
}

inline void require_nothing(std::string_view /*where*/, const ValueType& /*x*/) {}

template <template <Format> class Family, class Op = Family<channels_first>>
Operation spatial(std::string_view code, ValueType (*infer)(const Attributes&, Types),
                  DType (*kernel_type)(Types, std::size_t), std::size_t least = 1, std::size_t most = 1) {
  return {.name = Op::name,
          .code = code,
          .role = Op::kind == OpKind::tiled ? Role::tiled : Role::whole,
          .least_operands = least,
          .most_operands = most,
          .defaults = defaults_of<Op>,
          .infer = infer,
          .signs = signs_from_first<Op>,
          .kernel_type = kernel_type,
          .order = least > 1 ? ResultOrder::pixels : ResultOrder::like_first};
}

inline DType max_pool_kernel_type(Types x, std::size_t position) {
  return size_of(x[0].type) == 1 ? x[0].type : ordering_kernel_type(x, position);
}

inline DType avg_pool_kernel_type(Types x, std::size_t /*position*/) {
  return AvgPool<channels_first>::computed(x[0].type);
}

}  // namespace spatial_rules

void add_spatial_operations(OperationList& list) {
  using namespace spatial_rules;
  list.push_back(spatial<Conv>("Conv", infer_convolution<Conv>, wrapping_kernel_type, 2, 3));
  list.push_back(spatial<ConvTranspose>("ConvTranspose", infer_convolution<ConvTranspose>, wrapping_kernel_type, 2, 3));
  list.push_back(spatial<MaxPool>("Pooling", infer_windows<MaxPool, require_numbers>, max_pool_kernel_type));
  list.push_back(spatial<SumPool>("Pooling", infer_windows<SumPool, require_numbers>, wrapping_kernel_type));
  list.push_back(spatial<AvgPool>("Pooling", infer_windows<AvgPool, require_numbers>, avg_pool_kernel_type));
  list.push_back(spatial<AdaptiveAvgPool>("AdaptiveAvgPool", infer_windows<AdaptiveAvgPool, require_floating>,
                                          wrapping_kernel_type));
  list.push_back(spatial<UpsampleBilinear>("UpsampleBilinear2D", infer_windows<UpsampleBilinear, require_floating, 4>,
                                           wrapping_kernel_type));
  list.push_back(
      spatial<UpsampleNearest>("UpsampleNearest2D", infer_windows<UpsampleNearest, require_nothing, 4>, nullptr));
  list.back().moves_data = true;
}

}  // namespace weft::detail
