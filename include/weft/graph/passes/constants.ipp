#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "weft/graph/evaluate.hpp"
#include "weft/graph/intrinsics.hpp"
#include "weft/graph/operation.hpp"
#include "weft/graph/passes/constants.hpp"

namespace weft::detail::graph_passes {

AnyConstant compute(std::string_view op, const std::vector<AnyConstant>& operands, Attributes attributes) {
  return evaluate_node(
      {.op = std::string(op), .inputs = std::vector<ValueId>(operands.size()), .attributes = std::move(attributes)},
      operands);
}

AnyConstant converted(const AnyConstant& constant, DType type) {
  return constant.dtype() == type ? constant : compute("cast", {constant}, {{"to", type}});
}

AnyConstant reshaped(const AnyConstant& constant, const Dims& shape) {
  AnyElements elements = constant.elements();
  elements.shape = checked_reshape(constant.shape(), shape);
  return AnyConstant(std::move(elements));
}

AnyConstant constant_of(const Reals& values, DType type, const Dims& shape) {
  return converted(AnyConstant(copied_elements(values.data(), DType::float64, shape)), type);
}

AnyConstant evaluate_on_constants(const Graph& graph, const GraphNode& node) {
  std::vector<AnyConstant> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId input : node.inputs) inputs.push_back(graph[input].value);
  return evaluate_node(node, inputs);
}

bool has_only_constant_inputs(const Graph& graph, const GraphNode& node) {
  return std::all_of(node.inputs.begin(), node.inputs.end(), [&](ValueId input) { return graph[input].op == "const"; });
}

bool can_run_early(const Graph& graph, const GraphNode& node) {
  if (has_side_effects_when_run(node)) return false;
  if (node.op != "intrinsic") return true;
  std::vector<DType> arguments;
  for (const ValueType& operand : read_types(graph, node)) arguments.push_back(operand.type);
  return has_intrinsic(node.attributes.text("function"), node.attributes.type("to"), arguments);
}

bool is_splat(const AnyConstant& constant) {
  const std::span<const std::byte> bytes = constant.bytes();
  const std::size_t width = size_of(constant.dtype());
  return !bytes.empty() && std::memcmp(bytes.data(), bytes.data() + width, bytes.size() - width) == 0;
}

bool is_float_constant(const Graph& graph, ValueId id, Through through) {
  constexpr int most_steps = 8;                    // bounds the work for each caller, and the depth of `float_constant`
  constexpr Index most_repeated = Index{1} << 16;  // a larger broadcast is not written out
  const bool quantization = through == Through::quantization_too;
  const auto is_const = [&](ValueId input) { return graph[input].op == "const"; };
  for (int step = 0; step <= most_steps; ++step) {
    const GraphNode& node = graph[id];
    if (!is_floating(node.result.type) && !(quantization && step > 0)) break;
    if (is_const(id)) return true;
    const bool requantizes = quantization && (node.op == "quantize" || node.op == "dequantize") &&
                             std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_const);
    if (!node.is(node.op) || !(requantizes || node.op == "cast" || has_role(node, Role::view))) break;
    if (node.result.shape.product() > std::max(graph.type_of(node.inputs[0]).shape.product(), most_repeated)) break;
    id = node.inputs[0];
  }
  return false;
}

AnyConstant float_constant(const Graph& graph, ValueId id) {
  const GraphNode& node = graph[id];
  if (node.op == "const") return node.value;
  std::vector<AnyConstant> operands;
  for (const ValueId input : node.operands()) operands.push_back(float_constant(graph, input));
  return evaluate_node(node, operands);
}

std::optional<double> float_scalar(const Graph& graph, ValueId id) {
  if (!is_float_constant(graph, id) || graph.type_of(id).shape.product() != 1) return std::nullopt;
  return reals_of(float_constant(graph, id))[0];
}

}  // namespace weft::detail::graph_passes
