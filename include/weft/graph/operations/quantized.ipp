#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

#include "weft/core/quantized.hpp"
#include "weft/graph/operations/rules.hpp"

// The operators that convert to, from and between quantized values. Each is a composite that lays its parameters along
// their axis, and then becomes one elementwise step where there is one for its types.

namespace weft::detail {
namespace quantized_rules {

using Operands = std::span<const ValueId>;

inline bool is_one_value(const ValueType& x) { return x.rank() == 0 || (x.rank() == 1 && may_equal(x.shape[0], 1)); }

inline void require_type(std::string_view where, std::string_view operand, const ValueType& x, bool fits,
                         std::string_view wanted) {
  if (!fits) fail(where, operand, " must be ", wanted, ", but is ", x);
}

inline void require_scale(std::string_view where, const ValueType& scale) {
  require_type(where, "the scale", scale, computed_in(scale.type) == DType::float32, "float32, float16 or bfloat16");
}

inline void require_narrow(std::string_view where, std::string_view operand, const ValueType& x) {
  require_type(where, operand, x, is_narrow_integer(x.type), "int8, uint8, int16 or uint16");
}

/// Each operand after the first has one value, one for each position along the axis, or broadcasts at the first's rank.
inline void require_parameters(std::string_view where, const Attributes& attributes, Types operands) {
  const ValueType& x = operands[0];
  for (const ValueType& parameter : operands.subspan(1)) {
    if (is_one_value(parameter)) continue;
    if (parameter.rank() == 1) {
      const std::size_t axis = checked_axis(where, attributes.integer("axis"), x.rank());
      if (may_equal(parameter.shape[0], x.shape[axis])) continue;
      fail(where, "parameter ", parameter, " does not have one value for each position along axis ", axis, " of ", x);
    }
    bool fits = parameter.rank() == x.rank();
    for (std::size_t axis = 0; fits && axis < x.rank(); ++axis) {
      fits = may_equal(parameter.shape[axis], 1) || may_equal(parameter.shape[axis], x.shape[axis]);
    }
    if (!fits)
      fail(where, "parameter ", parameter, " must have rank 0 or 1, or the rank of ", x, " and broadcast to it");
  }
}

inline void require_limits(std::string_view where, const Attributes& attributes, DType type) {
  const Index low = attributes.integer("low");
  const Index high = attributes.integer("high");
  if (std::max(low, lowest_stored(type)) > std::min(high, highest_stored(type))) {
    fail(where, "no ", type, " lies between low ", low, " and high ", high);
  }
}

/// A parameter under a shape that broadcasts to that of `x`.
inline ValueId aligned(Graph& graph, const Attributes& attributes, ValueId parameter, ValueId x) {
  const ValueType given = graph.type_of(parameter);
  if (given.rank() != 1) return parameter;
  Integers shape;
  if (given.shape[0] != 1) {
    const std::size_t rank = graph.type_of(x).rank();
    shape.assign(rank - checked_axis("quantize", attributes.integer("axis"), rank), 1);
    shape[0] = given.shape[0];
  }
  return graph.add("reshape", {parameter}, {{"shape", shape}});
}

inline ValueId clamped(Graph& graph, const Attributes& attributes, ValueId stored) {
  const DType type = graph.type_of(stored).type;
  const Index low = attributes.integer("low");
  const Index high = attributes.integer("high");
  if (low <= lowest_stored(type) && high >= highest_stored(type)) return stored;
  return graph.add("clamp", {stored, graph.add_scalar(type, static_cast<double>(low)),
                             graph.add_scalar(type, static_cast<double>(high))});
}

inline Attributes no_limits() { return {{"low", INT32_MIN}, {"high", INT32_MAX}}; }

inline Attributes limits_and_type(const Attributes& attributes, DType to) {
  return {{"low", attributes.integer("low")}, {"high", attributes.integer("high")}, {"to", to}};
}

inline ValueType infer_quantize(const Attributes& attributes, Types x) {
  require_numbers("quantize", x[0]);
  require_scale("quantize", x[1]);
  require_type("quantize", "the zero point", x[2], is_quantized_storage(x[2].type),
               "int8, uint8, int16, uint16 or int32");
  require_parameters("quantize", attributes, x);
  return {x[2].type, x[0].shape};
}

inline ValueId expand_quantize(Graph& graph, const Attributes& attributes, Operands x) {
  const DType to = graph.type_of(x[2]).type;
  return graph.add("quantize_each",
                   {x[0], aligned(graph, attributes, x[1], x[0]), aligned(graph, attributes, x[2], x[0])},
                   {{"to", to}});
}

inline ValueType infer_dequantize(const Attributes& attributes, Types x) {
  require_type("dequantize", "the input", x[0], is_quantized_storage(x[0].type) || x[0].type == DType::int64,
               "int8, uint8, int16, uint16, int32 or int64");
  require_scale("dequantize", x[1]);
  require_type("dequantize", "the zero point", x[2], x[2].type == x[0].type, to_string(x[0].type));
  require_parameters("dequantize", attributes, x);
  return {x[1].type, x[0].shape};
}

inline ValueId expand_dequantize(Graph& graph, const Attributes& attributes, Operands x) {
  const ValueId real = graph.add(
      "dequantize_each", {x[0], aligned(graph, attributes, x[1], x[0]), aligned(graph, attributes, x[2], x[0])});
  return graph.add_cast(real, graph.type_of(x[1]).type);
}

inline ValueType infer_requantize(const Attributes& attributes, Types x) {
  constexpr std::string_view name = "requantize";
  require_type(name, "the sums", x[0], x[0].type == DType::int32 || x[0].type == DType::int64, "int32 or int64");
  require_type(name, "the bias", x[1], x[1].type == DType::int32, "int32");
  require_type(name, "the multiplier", x[2], x[2].type == DType::float32, "float32");
  require_narrow(name, "the zero point", x[3]);
  require_parameters(name, attributes, x);
  require_limits(name, attributes, x[3].type);
  return {x[3].type, x[0].shape};
}

inline ValueId expand_requantize(Graph& graph, const Attributes& attributes, Operands x) {
  const DType to = graph.type_of(x[3]).type;
  const ValueId bias = aligned(graph, attributes, x[1], x[0]);
  const ValueId multiplier = aligned(graph, attributes, x[2], x[0]);
  const ValueId zero_point = aligned(graph, attributes, x[3], x[0]);
  if (graph.type_of(x[0]).type == DType::int32 && is_byte(to)) {
    return graph.add("requantize_each", {x[0], bias, multiplier, zero_point}, limits_and_type(attributes, to));
  }
  const ValueId sums = graph.add("add", {graph.add_cast(x[0], DType::int64), bias});
  const ValueId steps = graph.add("multiply", {graph.add_cast(sums, DType::float32), multiplier});
  const ValueId one = graph.add_scalar(DType::float32, 1);
  return clamped(graph, attributes, graph.add("quantize_each", {steps, one, zero_point}, {{"to", to}}));
}

/// Its operands are a, b and the result, of which each has its scale and zero point.
inline ValueType infer_quantized_add(const Attributes& attributes, Types x) {
  constexpr std::string_view name = "quantized_add";
  for (const std::size_t scale : {1U, 4U, 6U}) {
    require_type(name, "each scale", x[scale], x[scale].type == DType::float32 && is_one_value(x[scale]),
                 "one float32");
    require_narrow(name, "each zero point", x[scale + 1]);
    require_type(name, "each zero point", x[scale + 1], is_one_value(x[scale + 1]), "one value");
  }
  for (const std::size_t addend : {0U, 3U}) {
    require_type(name, "the zero point", x[addend + 2], x[addend + 2].type == x[addend].type,
                 to_string(x[addend].type));
  }
  require_limits(name, attributes, x[7].type);
  const ValueType addends[] = {x[0], x[3]};
  return {x[7].type, common_shape(name, addends)};
}

inline ValueId expand_quantized_add(Graph& graph, const Attributes& attributes, Operands x) {
  const DType to = graph.type_of(x[7]).type;
  bool is_one_step = is_byte(to) && is_byte(graph.type_of(x[0]).type) && is_byte(graph.type_of(x[3]).type);
  Reals scales;
  Integers zero_points;
  for (const std::size_t scale : {1U, 4U, 6U}) {
    is_one_step &= graph[x[scale]].op == "const" && graph[x[scale + 1]].op == "const";
    if (!is_one_step) break;
    scales.push_back(reals_of(graph[x[scale]].value)[0]);
    zero_points.push_back(integers_of(graph[x[scale + 1]].value)[0]);
  }
  if (!is_one_step) {
    const ValueId a = graph.add("dequantize", {x[0], x[1], x[2]});
    const ValueId b = graph.add("dequantize", {x[3], x[4], x[5]});
    return clamped(graph, attributes, graph.add("quantize", {graph.add("add", {a, b}), x[6], x[7]}));
  }
  Attributes step = limits_and_type(attributes, to);
  step.set("scales", scales);
  step.set("zero_points", zero_points);
  return graph.add("add_bytes", {x[0], x[3]}, step);
}

inline ValueType infer_quantize_each(const Attributes& attributes, Types x) {
  const DType to = attributes.type("to");
  if (!is_quantized_storage(to)) fail("quantize_each", "cannot store ", to);
  return {to, common_shape("quantize_each", x)};
}

inline ValueType infer_step_to_bytes(std::string_view where, const Attributes& attributes, Types x) {
  const DType to = attributes.type("to");
  if (!is_byte(to)) fail(where, "gives int8 or uint8, not ", to);
  require_limits(where, attributes, to);
  return {to, common_shape(where, x)};
}

inline ValueType infer_requantize_each(const Attributes& attributes, Types x) {
  for (const ValueType& term : x.first(2)) {
    require_type("requantize_each", "each of the sums and the bias", term, term.type == DType::int32, "int32");
  }
  return infer_step_to_bytes("requantize_each", attributes, x);
}

inline ValueType infer_rescale_each(const Attributes& /*attributes*/, Types x) {
  constexpr std::string_view name = "rescale_each";
  require_type(name, "the sums", x[0], x[0].type == DType::int32, "int32");
  for (const ValueType& parameter : x.subspan(1)) {
    require_type(name, "each of the scales and the bias", parameter, parameter.type == DType::float32, "float32");
  }
  return {DType::float32, common_shape(name, x)};
}

inline ValueType infer_add_bytes(const Attributes& attributes, Types x) {
  for (const ValueType& addend : x)
    require_type("add_bytes", "each operand", addend, is_byte(addend.type), "int8 or uint8");
  const ValueType result = infer_step_to_bytes("add_bytes", attributes, x);
  const Integers& zero_points = attributes.integers("zero_points");
  const DType types[] = {x[0].type, x[1].type, result.type};
  const auto holds = [](DType type, Index value) {
    return value >= lowest_stored(type) && value <= highest_stored(type);
  };
  if (attributes.reals("scales").size() != 3 || !std::ranges::equal(types, zero_points, holds)) {
    fail("add_bytes", "needs a scale and a zero point that fits for each operand and the result");
  }
  return result;
}

inline Operation composite(std::string_view name, std::string_view code, std::size_t operands, Attributes (*defaults)(),
                           decltype(Operation::infer) infer, decltype(Operation::expand) expand) {
  return {.name = name,
          .code = code,
          .role = Role::composite,
          .least_operands = operands,
          .most_operands = operands,
          .defaults = defaults,
          .infer = infer,
          .expand = expand};
}

inline Operation step(std::string_view name, std::string_view code, std::size_t operands, Attributes (*defaults)(),
                      decltype(Operation::infer) infer, decltype(Operation::kernel_type) kernel_type) {
  return {.name = name,
          .code = code,
          .role = Role::elementwise,
          .least_operands = operands,
          .most_operands = operands,
          .defaults = defaults,
          .infer = infer,
          .kernel_type = kernel_type,
          .works_in_place = true};
}

}  // namespace quantized_rules

void add_quantized_operations(OperationList& list) {
  using namespace quantized_rules;
  const auto axis = [] { return Attributes{{"axis", 1}}; };
  list.push_back(composite("quantize", "Quantize", 3, axis, infer_quantize, expand_quantize));
  list.push_back(composite("dequantize", "Dequantize", 3, axis, infer_dequantize, expand_dequantize));
  list.push_back(composite("quantized_add", "QuantizedAdd", 8, no_limits, infer_quantized_add, expand_quantized_add));
  list.push_back(composite(
      "requantize", "Requantize", 4,
      [] {
        Attributes defaults = no_limits();
        defaults.set("axis", 1);
        return defaults;
      },
      infer_requantize, expand_requantize));

  list.push_back(step(
      "quantize_each", "Quantize", 3,
      [] {
        return Attributes{{"to", DType::int8}};
      },
      infer_quantize_each, [](Types, std::size_t) { return DType::float32; }));
  list.push_back(step(
      "dequantize_each", "Dequantize", 3, nullptr,
      [](const Attributes&, Types x) {
        return ValueType{DType::float32, common_shape("dequantize_each", x)};
      },
      [](Types x, std::size_t position) {
        return position == 0 && (is_byte(x[0].type) || x[0].type == DType::int32) ? x[0].type : DType::float32;
      }));
  list.push_back(step(
      "requantize_each", "Requantize", 4, [] { return limits_and_type(no_limits(), DType::int8); },
      infer_requantize_each, [](Types, std::size_t position) { return position < 2 ? DType::int32 : DType::float32; }));
  list.push_back(step("rescale_each", "Dequantize", 4, nullptr, infer_rescale_each, nullptr));
  list.push_back(step(
      "add_bytes", "QuantizedAdd", 2,
      [] {
        Attributes defaults = limits_and_type(no_limits(), DType::int8);
        defaults.set("scales", Reals{1, 1, 1});
        defaults.set("zero_points", Integers{0, 0, 0});
        return defaults;
      },
      infer_add_bytes, nullptr));
}

}  // namespace weft::detail
