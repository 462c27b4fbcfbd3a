#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "weft/core/quantized.hpp"
#include "weft/graph/evaluate.hpp"
#include "weft/graph/passes.hpp"
#include "weft/graph/passes/constants.hpp"
#include "weft/graph/passes/picking.hpp"
#include "weft/graph/passes/walk.hpp"

// One walk pushes each dequantize forward, through data movement and products, until a quantize meets it.

namespace weft {
namespace detail::integer_kernels {

using graph_passes::compute;
using graph_passes::Editor;
using graph_passes::float_constant;
using graph_passes::is_float_constant;
using graph_passes::Through;

/// The operands of a quantize or dequantize.
struct Conversion {
  ValueId value, scale, zero_point;
  /// The one along which the parameters vary, if they do.
  std::optional<std::size_t> axis;
};

/// Only with float32 scales, for the whole tensor or along one axis.
inline std::optional<Conversion> conversion_at(const Graph& graph, ValueId id, std::string_view op) {
  const GraphNode& node = graph[id];
  if (!node.is(op) || graph.type_of(node.inputs[1]).type != DType::float32) return std::nullopt;
  Conversion conversion = {node.inputs[0], node.inputs[1], node.inputs[2], {}};
  for (const ValueId parameter : {conversion.scale, conversion.zero_point}) {
    const ValueType& type = graph.type_of(parameter);
    if (type.rank() > 1 || !type.is_static()) return std::nullopt;
    if (type.shape.product() != 1)
      conversion.axis = checked_axis(op, node.attributes.integer("axis"), node.result.rank());
  }
  return conversion;
}

inline std::optional<Conversion> from_narrow(const Graph& graph, ValueId id) {
  const auto conversion = conversion_at(graph, id, "dequantize");
  return conversion && is_narrow_integer(graph.type_of(conversion->value).type) ? conversion : std::nullopt;
}

/// Whether each scale is a positive constant, so that the stored integers keep the order of the reals.
inline bool has_fixed_parameters(const Graph& graph, const Conversion& conversion) {
  if (graph[conversion.scale].op != "const" || graph[conversion.zero_point].op != "const") return false;
  const Reals scales = reals_of(graph[conversion.scale].value);
  return std::all_of(scales.begin(), scales.end(), [](double scale) { return std::isnormal(scale) && scale > 0; });
}

inline bool is_same_type(const Graph& graph, const Conversion& a, const Conversion& b) {
  return !a.axis && !b.axis && has_fixed_parameters(graph, a) && has_fixed_parameters(graph, b) &&
         graph.type_of(a.zero_point).type == graph.type_of(b.zero_point).type &&
         reals_of(graph[a.scale].value) == reals_of(graph[b.scale].value) &&
         integers_of(graph[a.zero_point].value) == integers_of(graph[b.zero_point].value);
}

inline ValueId add_dequantize(Graph& graph, const Conversion& from) {
  return graph.add("dequantize", {from.value, from.scale, from.zero_point}, {{"axis", from.axis.value_or(0)}});
}

inline AnyConstant stored_as(const Graph& graph, const Conversion& type, const AnyConstant& real) {
  return compute("quantize", {real, graph[type.scale].value, graph[type.zero_point].value});
}

/// Whether it may choose among no elements, which gives an infinity that no integer stands for.
inline bool may_find_nothing(const GraphNode& node) {
  if (node.op == "max" || node.op == "min") return node.attributes.flag("allow_empty");
  return node.op == "max_pool" &&
         std::ranges::any_of(node.attributes.integers("dilation"), [](Index d) { return d > 1; });
}

/// Runs an operator that only picks elements on the stored integers.
inline ValueId move_storage(Editor& editor, ValueId id) {
  const Graph& graph = editor.graph();
  GraphNode node = graph[id];
  const std::size_t first = node.op == "where" ? 1 : 0;
  auto source = from_narrow(graph, node.inputs[first]);
  if (!source || node.attributes.has("unsigned")) return id;
  if (source->axis) {
    if (!node.is("permute")) return id;
    source->axis = static_cast<std::size_t>(inverse_order(graph_passes::order_of(node))[*source->axis]);
  }
  if (picks_by_order(node.op) &&
      (!node.late.empty() || !has_fixed_parameters(graph, *source) || may_find_nothing(node))) {
    return id;
  }
  for (std::size_t position = first + 1; position < node.operands().size(); ++position) {
    if (graph.type_of(node.inputs[position]).type != DType::float32) continue;
    if (const auto other = from_narrow(graph, node.inputs[position]); other && is_same_type(graph, *source, *other)) {
      node.inputs[position] = other->value;
      continue;
    }
    const ValueId value = node.inputs[position];
    if (node.op != "pad" || !is_float_constant(graph, value, Through::quantization_too) ||
        reals_of(float_constant(graph, value))[0] != 0 || graph.type_of(source->zero_point).rank() != 0)
      return id;
    node.inputs[position] = source->zero_point;
  }
  node.inputs[first] = source->value;
  node.result.type = graph.type_of(source->value).type;
  source->value = editor.edit().add(std::move(node));
  return add_dequantize(editor.edit(), *source);
}

inline ValueId multiply_storage(Editor& editor, ValueId id) {
  const GraphNode node = editor.graph()[id];
  const bool is_conv = node.op == "conv";
  const auto x = from_narrow(editor.graph(), node.inputs[0]);
  const auto w = from_narrow(editor.graph(), node.inputs[1]);
  if (!x || !w || x->axis) return id;
  const ValueType weights = editor.graph().type_of(w->value);
  if (w->axis && (weights.rank() < 2 || *w->axis != (is_conv ? 0 : weights.rank() - 1))) return id;
  const Dims summed =
      is_conv ? weights.shape.part(1, weights.rank()) : Dims{weights.shape.back(weights.rank() > 1 ? 1 : 0)};

  Graph& graph = editor.edit();
  Attributes attributes = node.attributes;
  attributes.set(
      "wide", needs_wide_sums(graph.type_of(x->value).type, weights.type, all_static(summed) ? summed.product() : dyn));
  const ValueId sums = graph.add({.op = is_conv ? "integer_conv" : "integer_matmul",
                                  .inputs = {x->value, w->value, x->zero_point, w->zero_point},
                                  .attributes = attributes,
                                  .name = node.name});
  ValueId scale = graph.add("multiply", {x->scale, w->scale});
  if (graph_passes::has_only_constant_inputs(graph, graph[scale])) {
    scale = graph.add_constant(graph_passes::evaluate_on_constants(graph, graph[scale]));
  }
  const std::size_t rank = node.result.rank();
  const std::size_t axis = is_conv && !node.attributes.flag("channels_last") ? 1 : std::max<std::size_t>(rank, 1) - 1;
  const ValueId real = add_dequantize(graph, {sums, scale, graph.add_scalar(graph.type_of(sums).type, 0), axis});
  if (node.inputs.size() < 3) return real;
  Dims along_channels = Dims::filled(rank - axis, 1);
  along_channels[0] = -1;
  return graph.add("add", {real, graph.add("reshape", {node.inputs[2]}, {{"shape", along_channels}})});
}

/// Takes a relu or a clamp between constants off the value that is quantized, and gives its bounds as stored.
inline Attributes peel_bounds(const Graph& graph, Conversion& to) {
  const GraphNode& node = graph[to.value];
  const auto stored = [&](double bound) {
    return integers_of(stored_as(graph, to, graph_passes::constant_of({bound}, DType::float32, {})))[0];
  };
  std::optional<double> low, high;
  if (node.is("relu")) {
    low = 0;
    high = INFINITY;
  } else if (node.is("clamp") && graph.type_of(node.inputs[0]) == node.result) {
    low = graph_passes::float_scalar(graph, node.inputs[1]);
    high = graph_passes::float_scalar(graph, node.inputs[2]);
  }
  if (!low || !high || !(*low <= *high)) return {};
  to.value = node.inputs[0];
  return {{"low", stored(*low)}, {"high", stored(*high)}};
}

/// The bias in units of the sums' scale, if it is a whole number of them for each channel.
inline std::optional<AnyConstant> bias_in_steps(const Graph& graph, ValueId sum, ValueId real_sums, ValueId bias) {
  if (!is_float_constant(graph, bias, Through::quantization_too) || graph.type_of(sum) != graph.type_of(real_sums))
    return std::nullopt;
  const AnyConstant given = float_constant(graph, bias);
  const GraphNode& sums = graph[real_sums];
  const Reals scales = reals_of(graph[sums.inputs[1]].value);
  const Reals biases = reals_of(given);
  if (biases.size() != 1) {
    const std::size_t rank = sums.result.rank();
    const std::size_t axis = checked_axis("dequantize", sums.attributes.integer("axis"), rank);
    if (biases.empty() || extent_from_end(given.shape(), rank - 1 - axis) != given.size()) return std::nullopt;
  }
  Reals steps(std::max(scales.size(), biases.size()));
  for (std::size_t channel = 0; channel < steps.size(); ++channel) {
    const double exact = biases[channel % biases.size()] / scales[channel % scales.size()];
    steps[channel] = std::nearbyint(exact);
    // The bias and both scales were each rounded to a float.
    if (!(std::abs(exact - steps[channel]) <= std::abs(exact) * 0x1p-22 && std::abs(exact) <= INT32_MAX)) return {};
  }
  return graph_passes::constant_of(steps, DType::int32, {steps.size()});
}

inline bool is_product_with_fixed_scale(const Graph& graph, ValueId id) {
  const auto from = conversion_at(graph, id, "dequantize");
  return from && (graph[from->value].is("integer_conv") || graph[from->value].is("integer_matmul")) &&
         has_fixed_parameters(graph, *from) && graph.type_of(id).rank() > 0 &&
         integers_of(graph[from->zero_point].value) == Integers{0} &&
         is_axis(graph[id].attributes.integer("axis"), graph.type_of(id).rank());
}

inline ValueId add_requantize(Graph& graph, ValueId real_sums, const AnyConstant& bias, const Conversion& to,
                              Attributes bounds) {
  const GraphNode sums = graph[real_sums];
  const AnyConstant multiplier = compute("divide", {graph[sums.inputs[1]].value, graph[to.scale].value});
  bounds.set("axis", sums.attributes.integer("axis"));
  return graph.add("requantize",
                   {sums.inputs[0], graph.add_constant(bias), graph.add_constant(multiplier), to.zero_point}, bounds);
}

inline ValueId meet_quantize(Editor& editor, ValueId id) {
  const Graph& graph = editor.graph();
  auto to = conversion_at(graph, id, "quantize");
  const DType stored = graph.type_of(id).type;
  if (!to || to->axis || !is_narrow_integer(stored) || !has_fixed_parameters(graph, *to)) return id;
  const Attributes bounds = peel_bounds(graph, *to);

  if (const auto from = from_narrow(graph, to->value); from && is_same_type(graph, *from, *to)) {
    if (bounds.size() == 0) return from->value;
    Graph& edited = editor.edit();
    const auto bound = [&](const char* name) {
      return edited.add_scalar(stored, static_cast<double>(bounds.integer(name)));
    };
    return edited.add("clamp", {from->value, bound("low"), bound("high")});
  }
  if (is_product_with_fixed_scale(graph, to->value)) {
    return add_requantize(editor.edit(), to->value, graph_passes::constant_of({0}, DType::int32, {}), *to, bounds);
  }
  if (!graph[to->value].is("add")) return id;
  const std::vector<ValueId> terms = graph[to->value].inputs;
  for (std::size_t side = 0; side < 2; ++side) {
    if (!is_product_with_fixed_scale(graph, terms[side])) continue;
    const auto bias = bias_in_steps(graph, to->value, terms[side], terms[1 - side]);
    if (bias) return add_requantize(editor.edit(), terms[side], *bias, *to, bounds);
  }
  const auto a = from_narrow(graph, terms[0]);
  const auto b = from_narrow(graph, terms[1]);
  if (!a || !b || a->axis || b->axis) return id;
  return editor.edit().add(
      "quantized_add",
      {a->value, a->scale, a->zero_point, b->value, b->scale, b->zero_point, to->scale, to->zero_point}, bounds);
}

}  // namespace detail::integer_kernels

bool passes::use_integer_kernels(Graph& graph) {
  using namespace detail::integer_kernels;
  const auto is_dequantize = [](const GraphNode& node) { return node.op == "dequantize"; };
  if (std::none_of(graph.nodes().begin(), graph.nodes().end(), is_dequantize)) return false;
  return Editor::walk("use_integer_kernels", graph, [](Editor& editor, ValueId /*old*/, ValueId id) {
    const GraphNode& node = editor.graph()[id];
    if (node.is("conv") || node.is("matmul")) return multiply_storage(editor, id);
    if (node.is("quantize")) return meet_quantize(editor, id);
    return detail::picks_elements(node.op) ? move_storage(editor, id) : id;
  });
}

}  // namespace weft
