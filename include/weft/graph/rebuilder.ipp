#pragma once

#include <algorithm>
#include <utility>

#include "weft/graph/operation.hpp"
#include "weft/graph/rebuilder.hpp"

namespace weft {

Rebuilder::Rebuilder(const Graph& original)
    : original_(original), stand_ins_(original.size(), no_value), unsigned_inputs_(original.size()) {
  graph.target = original.target;
  graph.nodes_.reserve(original.size());
  for (const Port& input : original.inputs()) unsigned_inputs_[input.value] = input.is_unsigned;
}

GraphNode Rebuilder::mapped(ValueId old) const {
  GraphNode node = original_[old];
  for (ValueId& input : node.inputs) input = stand_ins_[input];
  return node;
}

ValueId Rebuilder::copy(ValueId old) {
  const GraphNode& source = original_[old];
  if (source.op == "input") return stand_ins_[old] = graph.add_input(source.name, source.result, unsigned_inputs_[old]);
  bool checked = source.late.empty();
  for (const ValueId input : source.inputs) {
    checked = checked && stand_ins_[input] != no_value && graph.type_of(stand_ins_[input]) == original_.type_of(input);
  }
  return stand_ins_[old] = checked ? graph.append(mapped(old)) : graph.add(mapped(old));
}

void Rebuilder::name_from(ValueId first, const std::string& name) {
  for (GraphNode& node : std::span(graph.nodes_).subspan(first)) {
    if (node.name.empty()) node.name = name;
  }
}

Graph Rebuilder::finish() {
  if (graph.outputs().empty()) {
    for (const Port& output : original_.outputs()) {
      graph.add_output(output.name, stand_ins_[output.value], output.is_unsigned);
    }
  }
  const std::vector<bool> needed = needed_nodes(graph);
  std::vector<ValueId> places(graph.size());
  ValueId kept = 0;
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (!needed[id]) continue;
    for (ValueId& input : graph.nodes_[id].inputs) input = places[input];
    if (kept != id) graph.nodes_[kept] = std::move(graph.nodes_[id]);
    places[id] = kept++;
  }
  graph.nodes_.resize(kept);
  for (Port& port : graph.inputs_) port.value = places[port.value];
  for (Port& port : graph.outputs_) port.value = places[port.value];
  return std::move(graph);
}

std::vector<bool> needed_nodes(const Graph& graph) {
  std::vector<bool> needed(graph.size());
  for (const Port& output : graph.outputs()) needed[output.value] = true;
  for (auto id = static_cast<ValueId>(graph.size()); id-- > 0;) {
    if (graph[id].op == "input" || detail::has_side_effects_when_run(graph[id])) needed[id] = true;
    if (!needed[id]) continue;
    for (const ValueId input : graph[id].inputs) needed[input] = true;
  }
  return needed;
}

std::vector<bool> nodes_that_decide_attributes(const Graph& graph) {
  const std::vector<bool> needed = needed_nodes(graph);
  std::vector<bool> decides(graph.size());
  for (auto id = static_cast<ValueId>(graph.size()); id-- > 0;) {
    const GraphNode& node = graph[id];
    if (!needed[id] || node.op == "shape_of") continue;
    for (std::size_t place = decides[id] ? 0 : node.operands().size(); place < node.inputs.size(); ++place) {
      decides[node.inputs[place]] = true;
    }
  }
  return decides;
}

}  // namespace weft
