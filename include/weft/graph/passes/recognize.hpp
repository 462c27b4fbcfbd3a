#pragma once

#include "weft/graph/graph.hpp"

namespace weft::passes {

/// Replaces the formulas that exporters spell out with the operators that they stand for: layer norm, RMS norm, GELU,
/// SiLU, hardswish and attention. It also moves padding and elementwise nodes to where a kernel can absorb them.
/// A formula stays if anything else reads one of its intermediate values, or if it needs an extent that is dynamic.
bool recognize_fused(Graph& graph);

}  // namespace weft::passes
