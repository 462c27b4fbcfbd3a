#pragma once

#include <span>

#include "weft/graph/executor/plan.hpp"

namespace weft::detail {

/// The work that holds for any input shapes. What makes new weights belongs here, so that it is done once.
Graph prepare_model(Graph graph);

/// The rest, for a prepared graph and inputs at any strides. It shares what it can with `earlier`, which may be null.
Plan plan_for_inputs(const Graph& prepared, std::span<const Array* const> inputs, const Plan* earlier);

}  // namespace weft::detail
