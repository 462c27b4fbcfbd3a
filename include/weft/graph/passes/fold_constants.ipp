#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "weft/graph/evaluate.hpp"
#include "weft/graph/operation.hpp"
#include "weft/graph/passes.hpp"
#include "weft/graph/passes/constants.hpp"
#include "weft/graph/passes/walk.hpp"

namespace weft {
namespace detail::constant_folding {

inline constexpr std::string_view pass = "fold_constants";

/// With `keep_views`, a view of a constant up to this size is still copied.
inline constexpr std::size_t most_copied_bytes = 1024;

inline std::size_t bytes_of(const ValueType& type) {
  return static_cast<std::size_t>(type.shape.product()) * size_of(type.type);
}

inline std::vector<ValueId> distinct_operands(const GraphNode& node) {
  std::vector<ValueId> operands(node.operands().begin(), node.operands().end());
  std::sort(operands.begin(), operands.end());
  operands.erase(std::unique(operands.begin(), operands.end()), operands.end());
  return operands;
}

/// One walk. A result is held outside the new graph until a node that stays needs it, and let go after its last use.
class Folder {
 public:
  Folder(const Graph& graph, const passes::FoldOptions& options)
      : graph_(graph),
        options_(options),
        is_constant_(graph.size()),
        feeds_arithmetic_(graph.size()),
        keepers_(graph.size()),
        uses_left_(graph_passes::needed_uses(graph)) {
    graph_passes::for_each_needed(pass, graph, [&](ValueId id) { survey(id); });
    for (const Port& output : graph.outputs()) ++keepers_[output.value];
    for (auto id = static_cast<ValueId>(graph.size()); id-- > 0;) {
      if (!is_constant_[id] || (has_role(graph[id], Role::view) && !feeds_arithmetic_[id])) continue;
      for (const ValueId input : graph[id].inputs) feeds_arithmetic_[input] = true;
    }
  }

  bool has_work() const {
    return graph_passes::any_needed(graph_, [&](ValueId id) { return can_fold(id) && pays(id, graph_.type_of(id)); });
  }

  Graph folded() {
    Rebuilder rebuilder(graph_);
    graph_passes::for_each_needed(pass, graph_, [&](ValueId id) {
      const std::vector<ValueId>& inputs = graph_[id].inputs;
      if (!can_fold(id) || !try_to_fold(id)) {
        for (const ValueId input : inputs) materialize(rebuilder, input);
        rebuilder.copy(id);
      }
      for (const ValueId input : inputs) {
        if (--uses_left_[input] == 0) results_.erase(input);
      }
    });
    for (const Port& output : graph_.outputs()) materialize(rebuilder, output.value);
    return rebuilder.finish();
  }

 private:
  void survey(ValueId id) {
    const GraphNode& node = graph_[id];
    const auto is_constant = [&](ValueId input) -> bool { return is_constant_[input]; };
    is_constant_[id] = node.op != "input" && graph_passes::can_run_early(graph_, node) &&
                       std::all_of(node.inputs.begin(), node.inputs.end(), is_constant);
    if (std::none_of(node.inputs.begin(), node.inputs.end(), is_constant)) return;
    // Neither a late attribute nor a reduction that is sure to fold keeps a constant alive.
    const ValueType& first = graph_.type_of(node.inputs[0]);
    if (ignores_sharing(node) && node.late.empty() && first.is_static() && bytes_of(node.result) <= bytes_of(first))
      return;
    for (const ValueId operand : distinct_operands(node)) ++keepers_[operand];
  }

  bool ignores_sharing(const GraphNode& node) const {
    return options_.aggressive_reduce_constant &&
           is_among(node.op, "sum prod mean var stddev max min any all logsumexp argmax argmin");
  }

  /// Null unless it is a "const" or has been folded.
  const AnyConstant* value_of(ValueId id) const {
    if (graph_[id].op == "const") return &graph_[id].value;
    const auto found = results_.find(id);
    return found == results_.end() ? nullptr : &found->second;
  }

  bool can_fold(ValueId id) const {
    const GraphNode& node = graph_[id];
    return is_constant_[id] && node.op != "const" &&
           std::all_of(node.inputs.begin(), node.inputs.end(),
                       [&](ValueId input) { return value_of(input) != nullptr; });
  }

  bool pays(ValueId id, const ValueType& result) const {
    const GraphNode& node = graph_[id];
    const std::vector<ValueId> operands = distinct_operands(node);
    std::size_t bytes = 0;
    for (const ValueId operand : operands) bytes += value_of(operand)->bytes().size();
    if (bytes_of(result) > bytes) return false;
    const bool copies_view = has_role(node, Role::view) && !graph_passes::only_reshapes(node);
    if (options_.keep_views && copies_view && bytes > most_copied_bytes && !feeds_arithmetic_[id]) return false;
    return ignores_sharing(node) || std::all_of(operands.begin(), operands.end(), [&](ValueId operand) {
             return keepers_[operand] <= 1 || graph_passes::is_splat(*value_of(operand));
           });
  }

  bool try_to_fold(ValueId id) {
    const GraphNode& node = graph_[id];
    std::vector<AnyConstant> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId input : node.inputs) inputs.push_back(*value_of(input));
    if (!pays(id, node.result.is_static() ? node.result : result_on(node, inputs))) return false;
    results_.emplace(id, evaluate_node(node, inputs));
    return true;
  }

  /// For a node whose shape waited for late attributes, its own or an earlier node's.
  static ValueType result_on(GraphNode node, const std::vector<AnyConstant>& inputs) {
    Graph alone;
    for (std::size_t place = 0; place < inputs.size(); ++place) node.inputs[place] = alone.add_constant(inputs[place]);
    const ValueId id = alone.add(std::move(node));
    return alone.type_of(id);
  }

  void materialize(Rebuilder& rebuilder, ValueId id) const {
    if (rebuilder[id] == no_value) rebuilder.replace(id, rebuilder.graph.add_constant(*value_of(id), graph_[id].name));
  }

  const Graph& graph_;
  passes::FoldOptions options_;
  /// Whether it depends on constants alone.
  std::vector<bool> is_constant_;
  /// Whether such a node, other than a view, depends on it.
  std::vector<bool> feeds_arithmetic_;
  /// How many nodes and outputs would keep its elements in the graph.
  std::vector<std::uint32_t> keepers_;
  std::vector<std::uint32_t> uses_left_;
  std::unordered_map<ValueId, AnyConstant> results_;
};

}  // namespace detail::constant_folding

bool passes::fold_constants(Graph& graph, const FoldOptions& options) {
  // A second round has work only where binding a late attribute let a shared constant go.
  std::optional<Graph> folded;
  while (true) {
    detail::constant_folding::Folder folder(folded ? *folded : graph, options);
    if (!folder.has_work()) break;
    folded = folder.folded();
  }
  if (folded) graph = std::move(*folded);
  return folded.has_value();
}

}  // namespace weft
