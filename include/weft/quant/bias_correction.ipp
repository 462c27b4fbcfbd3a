#pragma once

#include "weft/graph/evaluate.hpp"
#include "weft/graph/passes/constants.hpp"
#include "weft/quant/bias_correction.hpp"
#include "weft/quant/rewrite.hpp"

namespace weft::detail {
namespace bias_correction {

inline AnyConstant rounding_errors(const AnyConstant& weights, const quant::QuantizedType& type) {
  Graph graph;
  graph.add_output("errors",
                   graph.add("subtract", {graph.add_constant(weights), add_rounded(graph, weights, type, {})}));
  return evaluate(graph, {})[0];
}

}  // namespace bias_correction

std::optional<std::size_t> summed_axis(const Graph& graph, const GraphNode& node) {
  if (!(node.is("conv") || node.is("matmul")) || graph[node.inputs[1]].op != "const") return std::nullopt;
  const std::size_t last = graph.type_of(node.inputs[0]).rank() - 1;
  if (node.op == "conv") return node.attributes.flag("channels_last") ? last : 1;
  return graph.type_of(node.inputs[1]).rank() == 2 ? std::optional(last) : std::nullopt;
}

AnyConstant corrected_bias(const Graph& graph, const GraphNode& node, const quant::QuantizedType& weight_type,
                           std::span<const quant::Moments> inputs, const AnyConstant& bias) {
  using namespace graph_passes;
  Reals values;
  for (const quant::Moments& channel : inputs) values.push_back(channel.mean);
  const AnyConstant means = constant_of(values, DType::float32, {values.size()});
  const AnyConstant errors = bias_correction::rounding_errors(graph[node.inputs[1]].value, weight_type);
  if (errors.size() == 0) return bias;
  if (node.op == "matmul") return compute("add", {bias, compute("matmul", {means, errors})});

  const Index groups = node.attributes.integer("groups");
  const Index filters = errors.shape()[0];
  const Index channels = errors.shape()[1];
  const Dims by_group = {groups, filters / groups, channels, errors.size() / filters / channels};
  const AnyConstant summed = compute("sum", {reshaped(errors, by_group)}, {{"axes", Integers{3}}});
  return compute("add",
                 {bias, reshaped(compute("matmul", {summed, reshaped(means, {groups, channels, 1})}), {filters})});
}

}  // namespace weft::detail
