#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "weft/core/layout.hpp"
#include "weft/graph/rebuilder.hpp"

// How passes walk a graph. All of them pass over dead nodes, so that dropping those never gives a pass more to do.

namespace weft::detail::graph_passes {

/// Calls `visit` for each needed node, in order. If that fails, the message names the pass and the node.
void for_each_needed(std::string_view pass, const Graph& graph, const std::function<void(ValueId)>& visit);

bool any_needed(const Graph& graph, const std::function<bool(ValueId)>& holds);

/// For each node, how many outputs and operands of needed nodes it is.
std::vector<std::uint32_t> needed_uses(const Graph& graph);

/// Replaces the graph by one in which `stand_in` stands for each needed node.
void rebuild(std::string_view pass, Graph& graph, const std::function<ValueId(Rebuilder&, ValueId)>& stand_in);

/// For a pass whose changes lead to further ones: it sees each node among the changed nodes before it. Nothing is
/// copied until the first change, and the nodes up to there keep their ids.
class Editor {
 public:
  /// Gets a node's id in the original and in `graph()`, and returns the latter or what replaces it.
  using Step = std::function<ValueId(Editor&, ValueId old, ValueId id)>;

  /// Whether anything changed.
  static bool walk(std::string_view pass, Graph& graph, const Step& step);

  const Graph& graph() const { return rebuilder_ ? rebuilder_->graph : original_; }
  /// The graph to which a replacement is added. References to its nodes do not outlast an addition.
  Graph& edit();

 private:
  explicit Editor(const Graph& original) : original_(original) {}

  const Graph& original_;
  std::optional<Rebuilder> rebuilder_;
  ValueId current_ = 0;
};

inline ValueId add_reshape(Graph& graph, ValueId value, const Dims& shape) {
  return graph.type_of(value).shape == shape ? value : graph.add("reshape", {value}, {{"shape", shape}});
}

inline ValueId add_permute(Graph& graph, ValueId value, const Dims& order) {
  return order == natural_order(order.size()) ? value : graph.add("permute", {value}, {{"order", order}});
}

/// The order of a "permute", with no axis counted from the end.
inline Dims order_of(const GraphNode& node) { return checked_order(node.attributes.dims("order"), node.result.rank()); }

/// Whether its result is its operand's elements in the same sequence.
inline bool only_reshapes(const GraphNode& node) {
  return node.is("reshape") || node.is("unsqueeze") || node.is("squeeze");
}

}  // namespace weft::detail::graph_passes
