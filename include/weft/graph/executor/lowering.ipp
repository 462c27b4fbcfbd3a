#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "weft/graph/executor/lowering.hpp"
#include "weft/graph/operation.hpp"
#include "weft/graph/wide_types.hpp"

namespace weft::detail {
namespace graph_lowering {

inline bool needs_expanding(const GraphNode& node) {
  return node.attributes.has("unsigned") || has_role(node, Role::composite);
}

inline ValueId add_with_signs_restored(Graph& graph, GraphNode node) {
  for (const Index position : node.attributes.integers("unsigned")) {
    ValueId& operand = node.inputs[static_cast<std::size_t>(position)];
    operand = graph.add_cast(operand, as_unsigned(graph.type_of(operand).type));
  }
  node.attributes.erase("unsigned");
  const DType stored = std::exchange(node.result, {}).type;
  return graph.add_cast(graph.add(std::move(node)), stored);
}

inline ValueId add_direct_casts(Graph& graph, ValueId value, DType to) {
  const DType from = graph.type_of(value).type;
  if (from != to && !casts_directly(from, to)) value = graph.add_cast(value, widened(from));
  return graph.add_cast(value, to);
}

}  // namespace graph_lowering

bool expand_composites(Graph& graph) {
  using namespace graph_lowering;
  if (std::none_of(graph.nodes().begin(), graph.nodes().end(), needs_expanding)) return false;
  Rebuilder rebuilder(graph);
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (!needs_expanding(graph[id])) {
      rebuilder.copy(id);
      continue;
    }
    const GraphNode node = rebuilder.mapped(id);
    const auto first = static_cast<ValueId>(rebuilder.graph.size());
    const ValueId expanded = node.attributes.has("unsigned")
                                 ? add_with_signs_restored(rebuilder.graph, node)
                                 : operation_named(node.op).expand(rebuilder.graph, node.attributes, node.inputs);
    if (rebuilder.graph.type_of(expanded) != node.result) {
      fail(node.op, "it expands to ", rebuilder.graph.type_of(expanded), ", but its result is ", node.result);
    }
    rebuilder.name_from(first, node.name);
    rebuilder.replace(id, expanded);
  }
  graph = rebuilder.finish();
  return true;
}

void copy_in_kernel_types(Rebuilder& rebuilder, ValueId id) {
  using graph_lowering::add_direct_casts;
  Graph& graph = rebuilder.graph;
  GraphNode node = rebuilder.mapped(id);
  if (node.op == "cast") return rebuilder.replace(id, add_direct_casts(graph, node.inputs[0], node.result.type));

  const Operation* operation = find_operation(node.op);
  bool is_cast = false;
  if (operation != nullptr && operation->kernel_type != nullptr) {
    std::vector<ValueType> types;
    for (const ValueId operand : node.inputs) types.push_back(graph.type_of(operand));
    for (std::size_t position = 0; position < types.size(); ++position) {
      const DType wanted = operation->kernel_type(types, position);
      is_cast |= wanted != types[position].type;
      node.inputs[position] = add_direct_casts(graph, node.inputs[position], wanted);
    }
  }
  if (is_cast) {
    const DType result = std::exchange(node.result, {}).type;
    rebuilder.replace(id, add_direct_casts(graph, graph.add(std::move(node)), result));
  } else {
    rebuilder.copy(id);
  }
}

void use_kernel_types(Graph& graph) {
  Rebuilder rebuilder(graph);
  for (ValueId id = 0; id < graph.size(); ++id) copy_in_kernel_types(rebuilder, id);
  graph = rebuilder.finish();
}

}  // namespace weft::detail
