#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <vector>

#include "weft/onnx/call.hpp"
#include "weft/onnx/lowerings/zero_point.hpp"

// The operators that ONNX Runtime's quantizer writes in its own domain. Each becomes dequantize, a float operator and
// quantize, which passes::use_integer_kernels then joins.

namespace weft::detail::onnx {
namespace microsoft_ops {

/// An input whose scale and zero point follow it.
inline Value real(Call& call, std::size_t place, Index axis = 0) {
  return make("dequantize", {call[place], call[place + 1], zero_point(call, place + 2, call[place].type())},
              {{"axis", axis}});
}

/// With the scale at `place`, and the zero point after it.
inline Value stored(Call& call, Value x, std::size_t place) {
  return make("quantize", {x, as_scalar(call[place]), as_scalar(zero_point(call, place + 1, call[0].type()))});
}

inline Value binary(Call& call) {
  const Value a = real(call, 0);
  return stored(call, a.with(call.target, real(call, 3)), 6);
}

inline Value sigmoid(Call& call) { return stored(call, real(call, 0).apply("sigmoid"), 3); }

inline Value leaky_relu(Call& call) {
  const Value x = real(call, 0);
  return stored(call, x.with("leaky_relu", x.number(call.real("alpha", 0.01))), 3);
}

inline Value global_average_pool(Call& call) {
  const Index rank = call.of_rank(0, 3).rank();
  const Integers axes = call.flag("channels_last") ? counting(1, rank - 1) : counting(2, rank);
  return stored(call, real(call, 0).apply("mean", {{"axes", axes}, {"keepdims", true}}), 3);
}

inline Value concat(Call& call) {
  const std::size_t count = call.inputs().size();
  if (count % 3 != 2) refuse("each part needs a scale and a zero point");
  std::vector<Value> parts;
  for (std::size_t place = 2; place < count; place += 3) parts.push_back(real(call, place));
  return stored(call, make("concat", parts, {{"axis", call.integer("axis")}}), 0);
}

/// The bias is in units of the product's scale. Without a scale for the result, that is float.
inline Value gemm(Call& call) {
  const auto matrix = [&](std::size_t place, bool is_turned) {
    call.of_rank(place, 2, 2);
    const Value x = real(call, place, is_turned ? 0 : 1);
    return is_turned ? x.apply("permute", {{"order", Integers{1, 0}}}) : x;
  };
  const Value a = matrix(0, call.flag("transA"));
  Value y = a.with("matmul", matrix(3, call.flag("transB")));
  if (call.optional(6)) y = y + call[6].cast(DType::float32) * (call[1] * call[4]);
  if (const double alpha = call.real("alpha", 1); alpha != 1) y = y * y.number(alpha);
  return call.optional(7) ? stored(call, y, 7) : y;
}

}  // namespace microsoft_ops

const Lowering* find_microsoft_lowering(std::string_view name) {
  using namespace microsoft_ops;
  static constexpr Lowering table[] = {
      {"QGemm", 6, 9, gemm, "alpha transA transB"},
      {"QLinearAdd", 7, 8, binary, "", "add"},
      {"QLinearConcat", 5, any_number, concat, "axis"},
      {"QLinearGlobalAveragePool", 5, 5, global_average_pool, "channels_last"},
      {"QLinearLeakyRelu", 4, 5, leaky_relu, "alpha"},
      {"QLinearMul", 7, 8, binary, "", "multiply"},
      {"QLinearSigmoid", 4, 5, sigmoid},
  };
  const auto* found = std::ranges::find(table, name, &Lowering::name);
  return found == std::end(table) ? nullptr : found;
}

}  // namespace weft::detail::onnx
