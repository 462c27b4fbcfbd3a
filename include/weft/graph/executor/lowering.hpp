#pragma once

#include <cstddef>
#include <vector>

#include "weft/graph/graph.hpp"
#include "weft/graph/rebuilder.hpp"

// From the nodes that a graph may hold to those that the back end runs.

namespace weft::detail {

/// Replaces each composite, and each node that reads signed operands as unsigned, by the nodes that it stands for,
/// which may be composites again. The graph must be static. False if there was none.
bool expand_composites(Graph& graph);

/// Copies a node with casts around it, so that it works in the types for which its kernel or step is compiled.
void copy_in_kernel_types(Rebuilder& rebuilder, ValueId id);

/// The same for every node of a graph without composites.
void use_kernel_types(Graph& graph);

}  // namespace weft::detail
