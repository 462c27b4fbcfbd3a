#pragma once

#include "weft/graph/passes/walk.hpp"

namespace weft::detail::graph_passes {

void for_each_needed(std::string_view pass, const Graph& graph, const std::function<void(ValueId)>& visit) {
  const std::vector<bool> needed = needed_nodes(graph);
  ValueId id = 0;
  explain_failure(
      [&] {
        for (; id < graph.size(); ++id) {
          if (needed[id]) visit(id);
        }
      },
      [&](std::string_view cause) { fail(pass, describe(graph, id), ": ", cause); });
}

bool any_needed(const Graph& graph, const std::function<bool(ValueId)>& holds) {
  const std::vector<bool> needed = needed_nodes(graph);
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (needed[id] && holds(id)) return true;
  }
  return false;
}

std::vector<std::uint32_t> needed_uses(const Graph& graph) {
  const std::vector<bool> needed = needed_nodes(graph);
  std::vector<std::uint32_t> uses(graph.size());
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (!needed[id]) continue;
    for (const ValueId input : graph[id].inputs) ++uses[input];
  }
  for (const Port& output : graph.outputs()) ++uses[output.value];
  return uses;
}

void rebuild(std::string_view pass, Graph& graph, const std::function<ValueId(Rebuilder&, ValueId)>& stand_in) {
  Rebuilder rebuilder(graph);
  for_each_needed(pass, graph, [&](ValueId id) { rebuilder.replace(id, stand_in(rebuilder, id)); });
  graph = rebuilder.finish();
}

bool Editor::walk(std::string_view pass, Graph& graph, const Step& step) {
  Editor editor(graph);
  std::optional<Rebuilder>& rebuilder = editor.rebuilder_;
  for_each_needed(pass, graph, [&](ValueId old) {
    editor.current_ = old;
    const ValueId id = rebuilder ? rebuilder->copy(old) : old;
    const ValueId stand_in = step(editor, old, id);
    if (stand_in == id) return;
    editor.edit();
    rebuilder->replace(old, stand_in);
  });
  if (!rebuilder) return false;
  graph = rebuilder->finish();
  return true;
}

Graph& Editor::edit() {
  if (!rebuilder_) {
    rebuilder_.emplace(original_);
    for (ValueId id = 0; id <= current_; ++id) rebuilder_->copy(id);
  }
  return rebuilder_->graph;
}

}  // namespace weft::detail::graph_passes
