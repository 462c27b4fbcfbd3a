#pragma once

#include <algorithm>
#include <vector>

#include "weft/graph/passes.hpp"
#include "weft/graph/passes/walk.hpp"

namespace weft {

bool passes::remove_dead(Graph& graph) {
  const std::vector<bool> needed = needed_nodes(graph);
  if (std::find(needed.begin(), needed.end(), false) == needed.end()) return false;
  detail::graph_passes::rebuild("remove_dead", graph,
                                [](Rebuilder& rebuilder, ValueId id) { return rebuilder.copy(id); });
  return true;
}

}  // namespace weft
