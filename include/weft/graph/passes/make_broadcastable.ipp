#pragma once

#include <algorithm>
#include <map>
#include <utility>

#include "weft/graph/operation.hpp"
#include "weft/graph/passes.hpp"
#include "weft/graph/passes/walk.hpp"

namespace weft {

bool passes::make_broadcastable(Graph& graph) {
  using namespace detail::graph_passes;
  const auto has_unequal_ranks = [&](ValueId id) {
    const GraphNode& node = graph[id];
    const auto is_lower = [&](ValueId operand) { return graph.type_of(operand).rank() < node.result.rank(); };
    return std::any_of(node.operands().begin(), node.operands().end(), is_lower) &&
           detail::has_role(node, detail::Role::elementwise);
  };
  if (!any_needed(graph, has_unequal_ranks)) return false;

  std::map<std::pair<ValueId, std::size_t>, ValueId> raised;
  rebuild("make_broadcastable", graph, [&](Rebuilder& rebuilder, ValueId id) {
    if (!has_unequal_ranks(id)) return rebuilder.copy(id);
    GraphNode node = rebuilder.mapped(id);
    for (ValueId& operand : std::span(node.inputs).first(node.operands().size())) {
      const std::size_t missing = node.result.rank() - rebuilder.graph.type_of(operand).rank();
      if (missing == 0) continue;
      const auto [place, is_new] = raised.try_emplace({operand, missing});
      if (is_new)
        place->second = rebuilder.graph.add("unsqueeze", {operand}, {{"axes", detail::natural_order(missing)}});
      operand = place->second;
    }
    return rebuilder.graph.add(std::move(node));
  });
  return true;
}

}  // namespace weft
