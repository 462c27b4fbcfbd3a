#pragma once

#include <numbers>

#include "weft/onnx/call.hpp"

namespace weft::detail::onnx {
namespace source_ops {

inline Value constant(Call& call) {
  for (const std::string_view name : {"value", "value_float", "value_floats", "value_int", "value_ints"}) {
    if (call.has(name)) return call.constant(name);
  }
  refuse("it has no value");
}

inline Value constant_of_shape(Call& call) {
  const Value value = call.has("value") ? as_scalar(call.constant("value")) : call.folder.scalar(DType::float32, 0);
  return filled(value, call[0]);
}

inline Value identity(Call& call) { return call[0]; }

inline Value dropout(Call& call) {
  const Value x = call[0];
  const bool keeps_all = call.optional(1) && fixed_number(call[1]) == 0.0;
  if (call.optional(2) && fixed_number(call[2]) != 0.0 && !keeps_all) call.unsupported("that may be in training mode");
  call.irrelevant("ratio");
  call.irrelevant("seed");
  if (call.wants(1))
    call.give(1, filled(call.folder.scalar(call.opset < 10 ? x.type() : DType::boolean, 1), shape_of(x)));
  return x;
}

inline Value shape(Call& call) {
  const Value all = shape_of(call[0]);
  if (!call.has("start") && !call.has("end")) return all;
  return all.slice(0, call.integer("start", 0), call.integer("end", call[0].rank()));
}

inline Value size(Call& call) { return as_scalar(count_of(call[0], 0, call[0].rank())); }

inline Value range(Call& call) {
  call.require_one_type();
  const DType type = call[0].type();
  const Value start = as_scalar(call[0]), stop = as_scalar(call[1]), step = as_scalar(call[2]);
  return make_late("arange", {}, {{"type", type}}, {{"start", start}, {"stop", stop}, {"step", step}}, {type, {dyn}});
}

inline Value eye_like(Call& call) {
  const Value x = call.of_rank(0, 2, 2);
  const Value diagonal = positions_along(x, 1) - positions_along(x, 0);
  return diagonal.with("equal", one(x, call.integer("k", 0))).cast(call.type("dtype", x.type()));
}

/// A sum of cosines of the multiples of each position's angle.
inline Value window(Call& call, const Reals& weights) {
  const Value count = as_scalar(call[0]).cast(DType::float64);
  const Value period = call.flag("periodic", true) ? count : count - 1;
  const Value angle = positions(count).cast(DType::float64) * (2 * std::numbers::pi) / period;
  Value sum = angle.number(weights[0]);
  for (std::size_t term = 1; term < weights.size(); ++term)
    sum = sum + (angle * static_cast<double>(term)).apply("cos") * weights[term];
  return sum.cast(call.type("output_datatype", DType::float32));
}

inline Value blackman(Call& call) { return window(call, {0.42, -0.5, 0.08}); }
inline Value hamming(Call& call) { return window(call, {25.0 / 46, -21.0 / 46}); }
inline Value hann(Call& call) { return window(call, {0.5, -0.5}); }

}  // namespace source_ops

std::span<const Lowering> source_lowerings() {
  using namespace source_ops;
  static constexpr Lowering table[] = {
      {"BlackmanWindow", 1, 1, blackman, "output_datatype=type periodic"},
      {"Constant", 0, 0, constant, "value value_float value_floats value_int value_ints"},
      {"ConstantOfShape", 1, 1, constant_of_shape, "value"},
      {"Dropout", 1, 3, dropout, "ratio seed", "", "inference only", 7},
      {"EyeLike", 1, 1, eye_like, "dtype=type k"},
      {"HammingWindow", 1, 1, hamming, "output_datatype=type periodic"},
      {"HannWindow", 1, 1, hann, "output_datatype=type periodic"},
      {"Identity", 1, 1, identity},
      {"If", 1, 1, nullptr, "else_branch then_branch", "", "the condition must be known at load"},
      {"Range", 3, 3, range, "", "", "integers up to 2^53"},
      {"Shape", 1, 1, shape, "end start"},
      {"Size", 1, 1, size},
  };
  return table;
}

}  // namespace weft::detail::onnx
