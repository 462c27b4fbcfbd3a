#pragma once

#include <span>
#include <vector>

#include "weft/core/array.hpp"
#include "weft/graph/graph.hpp"

namespace weft::detail {

/// The static graph for these inputs, which are row-major. What follows from their shapes alone is computed.
Graph specialize(const Graph& graph, std::span<const Array* const> inputs);

/// Computes all that depends on no input, except large views, which cost nothing when it runs, and results that would
/// be far larger than their operands.
void precompute(Graph& graph);

}  // namespace weft::detail
