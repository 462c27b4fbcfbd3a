#pragma once

#include <cmath>
#include <limits>

#include "weft/onnx/call.hpp"

namespace weft::detail::onnx {
namespace elementwise_ops {

inline Value unary(Call& call) { return call[0].apply(call.target).cast(call[0].type()); }
inline Value predicate(Call& call) { return call[0].apply(call.target); }

/// For two inputs or any other number.
inline Value combine(Call& call) {
  call.require_one_type();
  Value result;
  for (const Value input : call.inputs()) result = result ? result.with(call.target, input) : input;
  return result;
}

/// A partial sum of 16-bit floats may overflow where the result does not.
inline Value wide_sum(Call& call) {
  call.require_one_type();
  Value sum;
  for (const Value input : call.inputs()) {
    const Value term = input.cast(computed_in(input.type()));
    sum = sum ? sum + term : term;
  }
  return sum;
}

inline Value total(Call& call) { return wide_sum(call).cast(call[0].type()); }
inline Value average(Call& call) {
  return (wide_sum(call) / static_cast<double>(call.inputs().size())).cast(call[0].type());
}

inline Value divide(Call& call) {
  call.require_one_type();
  return call[0] / call[1];
}

inline Value modulo(Call& call) {
  call.require_one_type();
  return call[0].with(call.flag("fmod") ? "rem" : "mod", call[1]);
}

inline Value shift(Call& call) {
  call.require_one_type();
  return call[0].with(call.text("direction") == "LEFT" ? "left_shift" : "right_shift", call[1]);
}

/// The result has the base's type, whatever the exponent's.
inline Value power(Call& call) {
  const DType base = call[0].type(), exponent = call[1].type();
  DType common = promote(base, exponent);
  if (common == DType::invalid || (!is_floating(base) && is_floating(exponent))) common = DType::float64;
  if (base != exponent) common = computed_in(common);
  return call[0].cast(common).with("pow", call[1].cast(common)).cast(base);
}

inline Value convert(Call& call) {
  // These two concern only the 8-bit floats.
  call.irrelevant("saturate");
  call.irrelevant("round_mode");
  return call[0].cast(call.optional(1) ? call[1].type() : call.type("to"));
}

inline Value select(Call& call) {
  call.require_one_type(1);
  return choose(call[0], call[1], call[2]);
}

inline Value clip(Call& call) {
  call.require_one_type();
  const Value x = call[0];
  const auto bound = [&](std::size_t place, std::string_view name) {
    if (call.optional(place)) return as_scalar(call[place]);
    return call.has(name) ? x.number(call.real(name)) : Value();
  };
  const Value low = bound(1, "min"), high = bound(2, "max");
  if (low && high) return make("clamp", {x, low, high});
  return low ? x.with("maximum", low) : (high ? x.with("minimum", high) : x);
}

inline Value is_infinite(Call& call) {
  const Value x = call[0];
  const bool positive = call.flag("detect_positive", true), negative = call.flag("detect_negative", true);
  if (positive && negative) return x.apply("isinf");
  const double infinity = std::numeric_limits<double>::infinity();
  return positive || negative ? x.with("equal", x.number(positive ? infinity : -infinity)) : x > infinity;
}

inline Value reciprocal(Call& call) { return call[0].number(1) / call[0]; }
inline Value leaky_relu(Call& call) { return call[0].with("leaky_relu", call[0].number(call.real("alpha", 0.01))); }

inline Value parametric_relu(Call& call) {
  call.require_one_type();
  const Value x = call[0];
  return is_floating(x.type()) ? x.with("leaky_relu", call[1]) : choose(x < 0, x * call[1], x);
}

inline Value elu(Call& call) { return call[0].apply("elu", {{"alpha", call.real("alpha", 1)}}); }

inline Value selu(Call& call) {
  return call[0].apply("elu", {{"alpha", call.real("alpha", 1.6732632)}, {"scale", call.real("gamma", 1.050701)}});
}

inline Value celu(Call& call) {
  const double alpha = call.real("alpha", 1);
  return call[0].apply("elu", {{"alpha", alpha}, {"input_scale", 1 / alpha}});
}

inline Value gelu(Call& call) {
  return call[0].apply("gelu", {{"tanh_approx", call.text("approximate", "none") == "tanh"}});
}

inline Value hard_sigmoid(Call& call) {
  const double alpha = call.real("alpha", 0.2), beta = call.real("beta", 0.5);
  if (alpha == 1.0F / 6 && beta == 0.5) return call[0].apply("hardsigmoid");
  return (call[0] * alpha + beta).clamp(0, 1);
}

/// Beyond the threshold the function rounds to its argument.
inline Value softplus(Call& call) {
  return call[0].apply("softplus", {{"threshold", call[0].type() == DType::float64 ? 40.0 : 20.0}});
}

inline Value mish(Call& call) { return call[0] * softplus(call).apply("tanh"); }
inline Value softsign(Call& call) { return call[0] / (call[0].apply("abs") + 1); }

inline Value swish(Call& call) {
  const double alpha = call.real("alpha", 1);
  return alpha == 1 ? call[0].apply("silu") : call[0] * (call[0] * alpha).apply("sigmoid");
}

inline Value thresholded_relu(Call& call) {
  return choose(call[0] > call.real("alpha", 1), call[0], call[0].number(0));
}

inline Value shrink(Call& call) {
  const Value x = is_floating(call[0].type()) ? call[0] : call[0].cast(DType::float64);
  const double bias = call.real("bias", 0), limit = call.real("lambd", 0.5);
  return choose(x < -limit, x + bias, choose(x > limit, x - bias, x.number(0))).cast(call[0].type());
}

}  // namespace elementwise_ops

std::span<const Lowering> elementwise_lowerings() {
  using namespace elementwise_ops;
  static constexpr Lowering table[] = {
      {"Abs", 1, 1, unary, "", "abs"},
      {"Acos", 1, 1, unary, "", "acos"},
      {"Acosh", 1, 1, unary, "", "acosh"},
      {"Add", 2, 2, combine, "", "add"},
      {"And", 2, 2, combine, "", "logical_and"},
      {"Asin", 1, 1, unary, "", "asin"},
      {"Asinh", 1, 1, unary, "", "asinh"},
      {"Atan", 1, 1, unary, "", "atan"},
      {"Atanh", 1, 1, unary, "", "atanh"},
      {"BitShift", 2, 2, shift, "direction=LEFT|RIGHT"},
      {"BitwiseAnd", 2, 2, combine, "", "bitwise_and"},
      {"BitwiseNot", 1, 1, unary, "", "bitwise_not"},
      {"BitwiseOr", 2, 2, combine, "", "bitwise_or"},
      {"BitwiseXor", 2, 2, combine, "", "bitwise_xor"},
      {"Cast", 1, 1, convert, "round_mode saturate to=type"},
      {"CastLike", 2, 2, convert, "round_mode saturate"},
      {"Ceil", 1, 1, unary, "", "ceil"},
      {"Celu", 1, 1, celu, "alpha"},
      {"Clip", 1, 3, clip, "max min"},
      {"Cos", 1, 1, unary, "", "cos"},
      {"Cosh", 1, 1, unary, "", "cosh"},
      {"Div", 2, 2, divide},
      {"Elu", 1, 1, elu, "alpha"},
      {"Equal", 2, 2, combine, "", "equal"},
      {"Erf", 1, 1, unary, "", "erf"},
      {"Exp", 1, 1, unary, "", "exp"},
      {"Floor", 1, 1, unary, "", "floor"},
      {"Gelu", 1, 1, gelu, "approximate=none|tanh"},
      {"Greater", 2, 2, combine, "", "greater"},
      {"GreaterOrEqual", 2, 2, combine, "", "greater_equal"},
      {"HardSigmoid", 1, 1, hard_sigmoid, "alpha beta"},
      {"HardSwish", 1, 1, unary, "", "hardswish"},
      {"IsInf", 1, 1, is_infinite, "detect_negative detect_positive"},
      {"IsNaN", 1, 1, predicate, "", "isnan"},
      {"LeakyRelu", 1, 1, leaky_relu, "alpha"},
      {"Less", 2, 2, combine, "", "less"},
      {"LessOrEqual", 2, 2, combine, "", "less_equal"},
      {"Log", 1, 1, unary, "", "log"},
      {"Max", 1, any_number, combine, "", "maximum"},
      {"Mean", 1, any_number, average},
      {"Min", 1, any_number, combine, "", "minimum"},
      {"Mish", 1, 1, mish},
      {"Mod", 2, 2, modulo, "fmod"},
      {"Mul", 2, 2, combine, "", "multiply"},
      {"Neg", 1, 1, unary, "", "negate"},
      {"Not", 1, 1, predicate, "", "logical_not"},
      {"Or", 2, 2, combine, "", "logical_or"},
      {"PRelu", 2, 2, parametric_relu, "", "", "", 7},
      {"Pow", 2, 2, power},
      {"Reciprocal", 1, 1, reciprocal},
      {"Relu", 1, 1, unary, "", "relu"},
      {"Round", 1, 1, unary, "", "roundeven"},
      {"Selu", 1, 1, selu, "alpha gamma", "", "", 6},
      {"Shrink", 1, 1, shrink, "bias lambd"},
      {"Sigmoid", 1, 1, unary, "", "sigmoid"},
      {"Sign", 1, 1, unary, "", "sign"},
      {"Sin", 1, 1, unary, "", "sin"},
      {"Sinh", 1, 1, unary, "", "sinh"},
      {"Softplus", 1, 1, softplus},
      {"Softsign", 1, 1, softsign},
      {"Sqrt", 1, 1, unary, "", "sqrt"},
      {"Sub", 2, 2, combine, "", "subtract"},
      {"Sum", 1, any_number, total},
      {"Swish", 1, 1, swish, "alpha"},
      {"Tan", 1, 1, unary, "", "tan"},
      {"Tanh", 1, 1, unary, "", "tanh"},
      {"ThresholdedRelu", 1, 1, thresholded_relu, "alpha"},
      {"Where", 3, 3, select},
      {"Xor", 2, 2, combine, "", "bitwise_xor"},
  };
  return table;
}

}  // namespace weft::detail::onnx
