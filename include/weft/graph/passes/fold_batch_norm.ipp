#pragma once

#include "weft/graph/passes.hpp"
#include "weft/graph/passes/channel_folding.hpp"

namespace weft {

bool passes::fold_batch_norm(Graph& graph) {
  using namespace detail::graph_passes;
  const auto follow = [](ChannelMap& map, const Graph& within, const GraphNode& node, ValueId value) {
    if (node.op == "add") return map.follow_arithmetic(within, node, value) ? Link::through : Link::none;
    return map.follow_batch_norm(within, node, value) ? Link::folds : Link::none;
  };
  return fold_into_producers("fold_batch_norm", graph, true, follow);
}

}  // namespace weft
