#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "weft/graph/passes/fused/matcher.hpp"
#include "weft/graph/rebuilder.hpp"

namespace weft::detail::fused {

/// Keeps `Matcher::uses` exact while nodes come and go, so that one rule can build on what another has left.
class UseCounter {
 public:
  explicit UseCounter(Matcher& matcher) : graph_(matcher.graph), uses_(matcher.uses) {}

  /// Counts the reads of the nodes that were added since the last call, and gives `kept` more readers. New nodes that
  /// it does not need are released.
  void admit(ValueId kept, std::uint32_t readers) {
    const auto first = static_cast<ValueId>(uses_.size());
    uses_.resize(graph_.size());
    if (kept != no_value) uses_[kept] += readers;
    for (auto id = static_cast<ValueId>(graph_.size()); id-- > first;) {
      if (uses_[id] == 0 && id != kept) continue;
      for (const ValueId input : graph_[id].inputs) ++uses_[input];
    }
  }

  void release(ValueId id, std::uint32_t readers) {
    if ((uses_[id] -= readers) > 0) return;
    for (std::vector<ValueId> unread = {id}; !unread.empty();) {
      const GraphNode& node = graph_[unread.back()];
      unread.pop_back();
      for (const ValueId input : node.inputs) {
        if (--uses_[input] == 0) unread.push_back(input);
      }
    }
  }

 private:
  const Graph& graph_;
  std::vector<std::uint32_t>& uses_;
};

/// Copies the graph, and offers each node to each rule in turn. Rules see the operands as they are after their own
/// turn.
inline bool sweep(Graph& graph, std::span<const Rule> rules) {
  const std::vector<std::uint32_t> readers = count_uses(graph);
  Rebuilder rebuilder(graph);
  Matcher matcher(rebuilder.graph);
  UseCounter counter(matcher);
  bool changed = false;
  for (ValueId old = 0; old < graph.size(); ++old) {
    ValueId id = rebuilder.copy(old);
    counter.admit(id, readers[old]);
    // These reads were counted in advance.
    for (const ValueId input : graph[old].inputs) counter.release(rebuilder[input], 1);
    const ValueType& result = graph[old].result;
    if (readers[old] == 0 || graph[old].inputs.empty() || result.shape.product() == 0) continue;
    matcher.name = graph[old].name;
    for (const Rule rule : rules) {
      ValueId better = rule(matcher, id);
      // A constant of one element can still add axes.
      if (better != no_value && matcher.graph.type_of(better) != result) better = no_value;
      counter.admit(better, readers[old]);
      if (better == no_value) continue;
      counter.release(id, readers[old]);
      rebuilder.replace(old, id = better);
      changed = true;
    }
  }
  if (changed) graph = rebuilder.finish();
  return changed;
}

}  // namespace weft::detail::fused
