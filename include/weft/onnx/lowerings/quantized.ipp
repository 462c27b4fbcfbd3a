#pragma once

#include <cstddef>

#include "weft/core/quantized.hpp"
#include "weft/onnx/call.hpp"
#include "weft/onnx/lowerings/windows.hpp"
#include "weft/onnx/lowerings/zero_point.hpp"

namespace weft::detail::onnx {
namespace quantized_ops {

/// A scale or zero point of one value with rank 0, and one for each block with a value for each element.
inline Value parameter(Call& call, Value x, Value given) {
  const Index block = call.integer("block_size", 0);
  if (block < 0) refuse("block_size is negative");
  if (given.result().is_static() && given.shape().product() == 1) return as_scalar(given);
  if (block == 0) return given;
  const Index axis = x.axis(call.integer("axis", 1));
  return given.gather(axis, positions(extent_of(x, axis)) / one(x, block));
}

inline Value quantize(Call& call) {
  const Value x = call[0];
  const DType type = call.type("output_dtype", call.optional(2) ? call[2].type() : DType::uint8);
  const Value zero = zero_point(call, 2, type);
  if (zero.type() != type) refuse("output_dtype is not the zero point's type");
  const Value scale = call[1].cast(call.type("precision", floating(call[1].type())));
  call.irrelevant("saturate");  // it concerns only the 8-bit floats
  const Value divided = is_floating(x.type()) ? x.cast(scale.type()) : x;
  return make("quantize", {divided, parameter(call, x, scale), parameter(call, x, zero)},
              {{"axis", call.integer("axis", 1)}});
}

inline Value dequantize(Call& call) {
  const Value x = call[0];
  const Value scale = call[1].cast(call.type("output_dtype", call[1].type()));
  return make("dequantize", {x, parameter(call, x, scale), parameter(call, x, zero_point(call, 2, x.type()))},
              {{"axis", call.integer("axis", 1)}});
}

inline Value dynamic_quantize(Call& call) {
  const Value x = call[0], zero = x.number(0);
  const Attributes all = {{"axes", counting(0, x.rank())}, {"allow_empty", true}};
  const Value low = x.apply("min", all).with("minimum", zero), range = x.apply("max", all).with("maximum", zero) - low;
  const Value scale = choose(range > 0, range, x.number(1)) / 255;
  const Value point = (-low / scale).apply("roundeven").cast(DType::uint8);
  call.give(1, scale);
  call.give(2, point);
  return make("quantize", {x, scale, point});
}

inline Value matmul_sums(Value a, Value b, Value a_zero, Value b_zero) {
  const Index depth = greater(a.extent(-1), b.extent(b.rank() > 1 ? -2 : -1));
  return make("integer_matmul", {a, b, a_zero, b_zero}, {{"wide", needs_wide_sums(a.type(), b.type(), depth)}});
}

inline Value conv_sums(Call& call, Value x, Value w, Value x_zero, Value w_zero) {
  Attributes attributes = convolution_attributes(call, x, w);
  const Dims filter = w.shape().part(1, w.shape().size());
  attributes.set("wide", needs_wide_sums(x.type(), w.type(), all_static(filter) ? filter.product() : dyn));
  return make("integer_conv", {x, w, x_zero, w_zero}, attributes);
}

inline Value matmul_integer(Call& call) {
  return matmul_sums(call[0], call[1], zero_point(call, 2, call[0].type()), zero_point(call, 3, call[1].type()))
      .cast(DType::int32);
}

inline Value conv_integer(Call& call) {
  return conv_sums(call, call[0], call[1], zero_point(call, 2, call[0].type()), zero_point(call, 3, call[1].type()))
      .cast(DType::int32);
}

/// From the sums of the inputs 0 and 3, whose scales follow them, to the scale and zero point of the inputs 6 and 7.
inline Value multiplier(Call& call, Value first_scale) { return first_scale.cast(DType::float32) * call[4] / call[6]; }

inline Value linear_matmul(Call& call) {
  const Value sums = matmul_sums(call[0], call[3], call[2], call[5]);
  const bool is_per_row = call[1].rank() == 1 && call[1].extent(0) != 1;
  Value factor = multiplier(call, is_per_row ? call[1].unsqueeze({1}) : call[1]);
  if (factor.rank() > 1) factor = factor.unsqueeze(counting(0, sums.rank() - factor.rank()));
  return make("requantize", {sums, call.folder.scalar(DType::int32, 0), factor, call[7]}, {{"axis", -1}});
}

inline Value linear_conv(Call& call) {
  const Value sums = conv_sums(call, call[0], call[3], call[2], call[5]);
  return make("requantize", {sums, zero_point(call, 8, DType::int32), multiplier(call, call[1]), call[7]},
              {{"axis", 1}});
}

}  // namespace quantized_ops

std::span<const Lowering> quantized_lowerings() {
  using namespace quantized_ops;
  static constexpr Lowering table[] = {
      {"ConvInteger", 2, 4, conv_integer, convolving},
      {"DequantizeLinear", 2, 3, dequantize, "axis block_size output_dtype=type"},
      {"DynamicQuantizeLinear", 1, 1, dynamic_quantize},
      {"MatMulInteger", 2, 4, matmul_integer},
      {"QLinearConv", 8, 9, linear_conv, convolving},
      {"QLinearMatMul", 8, 8, linear_matmul},
      {"QuantizeLinear", 2, 3, quantize, "axis block_size output_dtype=type precision=type saturate"},
  };
  return table;
}

}  // namespace weft::detail::onnx
