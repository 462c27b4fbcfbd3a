#pragma once

#include <weft/graph/json.hpp>
#include <weft/graph/passes.hpp>
#include <weft/graph/print.hpp>

#include "loaded.hpp"

/// Reads, draws, saves, loads again and infers. Only the last may be refused, as it works out more than a load does.
inline void use_graph(weft::Graph graph) {
  for (const weft::GraphNode& node : graph.nodes()) {
    if (node.op == "const") read_every_element(node.value);
  }
  require(!weft::to_dot(graph).empty(), "a graph has a drawing");
  weft::save_json("saved.json", graph);
  require(to_string(weft::load_json("saved.json")) == to_string(graph), "a saved graph loads as it was");
  unless_refused([&] { return weft::passes::infer_shapes(graph); });
}
