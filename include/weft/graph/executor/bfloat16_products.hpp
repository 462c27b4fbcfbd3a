#pragma once

#include <algorithm>

#include "weft/graph/rebuilder.hpp"

namespace weft::detail {

/// Gives the products of bfloat16 with one right matrix to the kernel that takes them as they are, whether the graph
/// widens them to float first or not. Either way they add up in float.
inline void use_bfloat16_products(Graph& graph) {
  const auto narrow = [&](ValueId id) {
    const GraphNode& node = graph[id];
    const ValueId source = node.is("cast") && node.result.type == DType::float32 ? node.inputs[0] : id;
    return graph.type_of(source).type == DType::bfloat16 ? source : no_value;
  };
  const auto suits = [&](const GraphNode& node) {
    return node.is("matmul") && narrow(node.inputs[0]) != no_value && narrow(node.inputs[1]) != no_value &&
           graph.type_of(node.inputs[0]).rank() >= 2 && graph.type_of(node.inputs[1]).rank() == 2;
  };
  if (std::none_of(graph.nodes().begin(), graph.nodes().end(), suits)) return;
  Rebuilder rebuilder(graph);
  for (ValueId id = 0; id < graph.size(); ++id) {
    const GraphNode& node = graph[id];
    if (!suits(node)) {
      rebuilder.copy(id);
      continue;
    }
    const ValueId sums =
        rebuilder.graph.add({.op = "bfloat16_matmul",
                             .inputs = {rebuilder[narrow(node.inputs[0])], rebuilder[narrow(node.inputs[1])]},
                             .name = node.name});
    rebuilder.replace(id, rebuilder.graph.add_cast(sums, node.result.type));
  }
  graph = rebuilder.finish();
}

}  // namespace weft::detail
