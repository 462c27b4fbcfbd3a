#pragma once

#include <map>
#include <utility>

#include "weft/graph/passes.hpp"
#include "weft/graph/passes/constants.hpp"
#include "weft/graph/passes/transpose_regions.hpp"
#include "weft/graph/passes/walk.hpp"
#include "weft/rewrite/rules/permutations.hpp"

namespace weft {
namespace detail::transpose_reduction {

using namespace graph_passes;

inline constexpr std::string_view pass = "reduce_transposes";

inline bool compose_neighbours(Graph& graph) {
  return Editor::walk(pass, graph, [](Editor& editor, ValueId /*old*/, ValueId id) {
    const GraphNode& node = editor.graph()[id];
    if (!node.is("permute")) return id;
    const GraphNode& before = editor.graph()[node.inputs[0]];
    if (!before.is("permute")) return is_natural_order(order_of(node)) ? node.inputs[0] : id;
    const Dims order = composed_order(order_of(before), order_of(node));
    return add_permute(editor.edit(), before.inputs[0], order);
  });
}

/// Rebuilds a graph in which the stand-in of a lifted node is its result in the region's order.
class Lifter {
 public:
  Lifter(const Graph& graph, const TransposeRegions& regions) : graph_(graph), regions_(regions) {}

  ValueId stand_in(Rebuilder& rebuilder, ValueId id) {
    const GraphNode& old = graph_[id];
    if (old.is("permute") && is_lifted(old.inputs[0])) return in_order(rebuilder, old.inputs[0], order_of(old));
    if (!is_lifted(id)) return rebuilder.copy(id);
    const Dims& order = regions_.order_for(id);
    GraphNode node = old;
    for (ValueId& input : node.inputs) input = in_order(rebuilder, input, order);
    node.result.shape = permuted(old.result.shape, order);
    return rebuilder.graph.add(std::move(node));
  }

 private:
  bool is_lifted(ValueId id) const { return regions_.order_for(id).size() > 0; }

  /// A new value that equals an old one, raised to the order's rank and permuted.
  ValueId in_order(Rebuilder& rebuilder, ValueId old, Dims order) {
    if (graph_[old].is("permute") && graph_.type_of(old).rank() == order.size()) {
      order = composed_order(order_of(graph_[old]), order);
      old = graph_[old].inputs[0];
    }
    if (is_lifted(old)) order = composed_order(inverse_order(regions_.order_for(old)), order);
    Graph& graph = rebuilder.graph;
    const ValueId value = rebuilder[old];
    const Dims shape = graph.type_of(value).shape;
    if (is_natural_order(order) || shape == Dims::filled(shape.size(), 1)) return value;
    if (is_lifted(old)) return add_permute(graph, value, order);

    const auto [place, is_new] = leaves_.try_emplace({value, Integers(order.begin(), order.end())});
    if (is_new) place->second = permuted_leaf(graph, value, order);
    return place->second;
  }

  /// For a constant, or a value with one axis whose extent is not 1.
  static ValueId permuted_leaf(Graph& graph, ValueId value, const Dims& order) {
    const GraphNode node = graph[value];
    const Dims& shape = node.result.shape;
    if (node.op == "const") {
      const AnyConstant aligned = reshaped(node.value, aligned_shape(shape, order.size()));
      return graph.add_constant(compute("permute", {aligned}, {{"order", order}}), node.name);
    }
    const ValueId source = only_reshapes(node) ? node.inputs[0] : value;
    return graph.add("reshape", {source}, {{"shape", lifted_shape(shape, order)}});
  }

  const Graph& graph_;
  const TransposeRegions& regions_;
  std::map<std::pair<ValueId, Integers>, ValueId> leaves_;
};

inline bool lift_through_regions(Graph& graph) {
  const auto ends_region = [&](ValueId id) {
    return graph[id].is("permute") && has_role(graph[graph[id].inputs[0]], Role::elementwise);
  };
  if (!any_needed(graph, ends_region)) return false;
  const TransposeRegions regions(graph);
  if (!regions.lifts_any()) return false;
  Lifter lifter(graph, regions);
  rebuild(pass, graph, [&](Rebuilder& rebuilder, ValueId id) { return lifter.stand_in(rebuilder, id); });
  return true;
}

}  // namespace detail::transpose_reduction

bool passes::reduce_transposes(Graph& graph) {
  using namespace detail::transpose_reduction;
  bool changed = compose_neighbours(graph);
  // A region of lower rank that is lifted may free one that broadcasts it, so there can be a round for each rank.
  while (lift_through_regions(graph)) changed = true;
  return changed;
}

}  // namespace weft
