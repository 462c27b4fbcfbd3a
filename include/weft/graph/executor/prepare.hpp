#pragma once

#include <span>

#include "weft/graph/executor/plan.hpp"

namespace weft::detail {

/// The work that holds for any input shapes. All that makes new weights is here, so that every plan shares them.
Graph prepare_model(Graph graph);

/// The rest, for a prepared graph and row-major inputs.
Plan plan_for_inputs(const Graph& prepared, std::span<const Array> inputs);

}  // namespace weft::detail
