#pragma once

#include <string>
#include <vector>

#include "weft/graph/operation.hpp"
#include "weft/graph/rebuilder.hpp"
#include "weft/quant/report.hpp"
#include "weft/quant/solution.hpp"

// The two ways from a float graph to a quantized one. Each gives every node a float stand-in, and adds the outputs.

namespace weft::detail {

/// Puts quantize and dequantize nodes around the float operators, as the solution says.
std::vector<quant::Report::Layer> rewrite_statically(Rebuilder& rebuilder, const Graph& graph,
                                                     const quant::Solution& solution);

/// Stores the weights of matmuls and embeddings as int8. Each row of a matmul's input gets its scale when it runs.
std::vector<quant::Report::Layer> rewrite_dynamically(Rebuilder& rebuilder, const Graph& graph);

/// A float constant's stored integers, scales and zero point, as the operands of a dequantize.
std::vector<ValueId> add_stored(Graph& graph, const AnyConstant& constant, const quant::QuantizedType& type,
                                const std::string& name);

/// That dequantize.
ValueId add_rounded(Graph& graph, const AnyConstant& constant, const quant::QuantizedType& type,
                    const std::string& name);

/// Whether it takes whole rows of its first operand.
inline bool is_lookup(const GraphNode& node) {
  return node.is("embedding") || (node.is("gather") && node.attributes.integers("axes") == Integers{0});
}

/// Whether a report lists the node.
inline bool is_float_layer(const GraphNode& node) {
  return is_floating(node.result.type) && find_operation(node.op) != nullptr && !has_role(node, Role::view);
}

}  // namespace weft::detail
