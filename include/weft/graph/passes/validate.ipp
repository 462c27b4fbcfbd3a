#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "weft/graph/operation.hpp"
#include "weft/graph/passes.hpp"
#include "weft/graph/passes/windows.hpp"

namespace weft {
namespace detail::graph_validation {

/// The positions of a quantization node's zero points. None for any other node.
inline std::vector<std::size_t> zero_points_of(std::string_view op) {
  if (op == "quantize" || op == "dequantize") return {2};
  if (op == "integer_matmul" || op == "integer_conv") return {2, 3};
  if (op == "requantize") return {3};
  if (op == "quantized_add") return {2, 5, 7};
  return {};
}

inline double resize_scale_of(const Graph& graph, const GraphNode& node) {
  double scale = 0;
  if (!node.op.starts_with("upsample") && node.op != "resize") return scale;
  const Dims& from = graph.type_of(node.inputs[0]).shape;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] > 0)
      scale = std::max(scale, static_cast<double>(node.result.shape[axis]) / static_cast<double>(from[axis]));
  }
  return scale;
}

inline Violations violations_at(const Graph& graph, const GraphNode& node, const weft::Target& target,
                                const ValidationOptions& options) {
  std::vector<TensorFacts> operands;
  for (const ValueId operand : node.operands())
    operands.push_back({graph.type_of(operand).type, graph.type_of(operand).shape});
  std::vector<std::size_t> parameters = zero_points_of(node.op);
  std::string_view name = node.op;
  if (name == "fill") name = "broadcast";
  if (name == "checked_cast") name = "cast";
  OperatorFacts facts = {.name = name,
                         .operands = operands,
                         .result = {node.result.type, node.result.shape},
                         .elementwise = has_role(node, Role::elementwise),
                         .quantization = !parameters.empty(),
                         .window = graph_passes::window_of(graph, node),
                         .resize_scale = resize_scale_of(graph, node)};
  if (node.op == "pad") parameters = {1};
  for (const std::size_t position : parameters) facts.variable_parameters |= graph[node.inputs[position]].op != "const";
  if (node.op == "pad" && node.attributes.has("pads")) {
    for (const Index amount : node.attributes.integers("pads")) facts.negative_padding |= amount < 0;
  }
  return violations_of(facts, target, options);
}

}  // namespace detail::graph_validation

std::vector<std::string> passes::validate(const Graph& graph, const ValidationOptions& options) {
  const Target target = target_of(graph).value_or(Target{});
  // An input or a constant is judged where it is read, since an unsigned one is legal at a quantization node.
  std::vector<bool> is_read(graph.size());
  for (const GraphNode& node : graph.nodes()) {
    for (const ValueId operand : node.operands()) is_read[operand] = true;
  }
  std::vector<std::string> lines;
  for (ValueId id = 0; id < graph.size(); ++id) {
    const GraphNode& node = graph[id];
    if (is_read[id] && (node.op == "input" || node.op == "const")) continue;
    detail::graph_validation::violations_at(graph, node, target, options).describe([&](const std::string& text) {
      lines.push_back(describe(graph, id).append(": ").append(text));
    });
  }
  return lines;
}

}  // namespace weft
