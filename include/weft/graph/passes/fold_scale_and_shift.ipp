#pragma once

#include "weft/graph/passes.hpp"
#include "weft/graph/passes/channel_folding.hpp"

namespace weft {

bool passes::fold_scale_and_shift(Graph& graph) {
  using namespace detail::graph_passes;
  const auto follow = [](ChannelMap& map, const Graph& within, const GraphNode& node, ValueId value) {
    return map.follow_arithmetic(within, node, value) ? Link::folds : Link::none;
  };
  return fold_into_producers("fold_scale_and_shift", graph, false, follow);
}

}  // namespace weft
