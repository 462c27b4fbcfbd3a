#pragma once

#include <functional>
#include <span>
#include <vector>

#include "weft/graph/graph.hpp"

// Plain evaluation: one node at a time, nothing fused, each result in a row-major tensor of its own.

namespace weft {

/// One node's result. `inputs` has a value for each of `node.inputs`.
AnyConstant evaluate_node(const GraphNode& node, std::span<const AnyConstant> inputs);

/// The outputs, from the inputs, both in the graph's order. `observe`, if given, sees every node's result.
std::vector<AnyConstant> evaluate(const Graph& graph, std::span<const AnyConstant> inputs,
                                  const std::function<void(ValueId, const AnyConstant&)>& observe = {});

}  // namespace weft
