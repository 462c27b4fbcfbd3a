#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "weft/graph/graph.hpp"
#include "weft/graph/operation.hpp"
#include "weft/graph/rebuilder.hpp"

namespace weft::detail {

/// Nodes that run as one pass over memory. Only the last one's result is stored.
struct Fused {
  ValueId kernel = no_value;
  std::vector<ValueId> elementwise;  ///< in the order in which they run
  bool feeds_kernel = false;         ///< whether they compute its operand. Otherwise they are its epilogue.
};

/// A reduction takes over the group that only it reads, unless that has a kernel to run in.
inline void feed_reductions(const Graph& graph, std::vector<Fused>& groups) {
  // A smaller operand stays in the caches, and a reduction of values that lie in memory needs less planning.
  constexpr Index least_elements = 32768;
  const std::vector<std::uint32_t> uses = count_uses(graph);
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (groups[id].kernel != id || !operation_named(graph[id].op).reads_program) continue;
    const ValueId operand = graph[id].inputs[0];
    Fused& before = groups[operand];
    if (uses[operand] != 1 || before.kernel != no_value || before.elementwise.empty() ||
        has_side_effects_when_run(graph[operand]) || graph.type_of(operand).shape.product() < least_elements) {
      continue;
    }
    groups[id] = {id, std::exchange(before.elementwise, {}), true};
  }
}

/// For each node of a lowered graph, the group that it ends. That is empty for an input, a constant, a view, and a node
/// that runs within a later one's group.
///
/// A node joins a group of elementwise nodes of its own shape if nothing else reads it. So no value is computed twice,
/// and what is broadcast is computed at its own shape. The last tiled kernel that qualifies takes the group as its
/// epilogue.
inline std::vector<Fused> fuse(const Graph& graph) {
  // This bounds the buffers that a program keeps in L1, and the time that planning takes for one group.
  constexpr std::size_t longest_program = 32;
  constexpr ValueId stored = no_value - 1;

  std::vector<Fused> groups(graph.size());
  std::vector<ValueId> reader(graph.size(), no_value);
  for (const Port& output : graph.outputs()) reader[output.value] = stored;
  for (auto id = static_cast<ValueId>(graph.size()); id-- > 0;) {
    const GraphNode& node = graph[id];
    const Operation* operation = find_operation(node.op);
    if (operation == nullptr) continue;
    const bool fusible = !has_side_effects_when_run(node);
    const bool may_join = fusible && reader[id] < stored && graph.type_of(reader[id]).shape == node.result.shape;
    ValueId reads_as = stored;
    if (operation->role == Role::elementwise) {
      const ValueId last = may_join && groups[reader[id]].elementwise.size() < longest_program ? reader[id] : id;
      groups[last].elementwise.insert(groups[last].elementwise.begin(), id);
      if (fusible) reads_as = last;
    } else if (operation->role != Role::view) {
      const bool joins = may_join && operation->role == Role::tiled && groups[reader[id]].kernel == no_value;
      groups[joins ? reader[id] : id].kernel = id;
    }
    for (const ValueId input : node.inputs) {
      reader[input] = reader[input] == no_value || reader[input] == reads_as ? reads_as : stored;
    }
  }
  feed_reductions(graph, groups);
  return groups;
}

}  // namespace weft::detail
