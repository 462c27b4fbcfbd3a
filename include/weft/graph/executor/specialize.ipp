#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "weft/graph/evaluate.hpp"
#include "weft/graph/executor/copy.hpp"
#include "weft/graph/executor/specialize.hpp"
#include "weft/graph/operation.hpp"
#include "weft/graph/rebuilder.hpp"

namespace weft::detail {
namespace specialization {

/// Copies nodes, and replaces those whose inputs are known by their values.
class Folder {
 public:
  explicit Folder(Rebuilder& rebuilder) : rebuilder_(rebuilder), graph_(rebuilder.graph) {}

  void copy(ValueId old, bool must_fold) {
    const ValueId id = rebuilder_.copy(old);
    const GraphNode& node = graph_[id];
    if (node.op == "input" || node.op == "const") return;
    if (node.op == "shape_of" && graph_.type_of(node.inputs[0]).is_static()) {
      const Dims shape = graph_.type_of(node.inputs[0]).shape;
      return rebuilder_.replace(old, graph_.add_integers({shape.begin(), shape.size()}));
    }
    const bool known = node.late.empty() && !has_side_effects_when_run(node) &&
                       std::all_of(node.inputs.begin(), node.inputs.end(), [&](ValueId in) { return is_known(in); });
    if (!known) {
      if (must_fold) fail("Executor", "a shape or another attribute depends on a function with side effects");
    } else if (must_fold || pays(node)) {
      std::vector<AnyConstant> inputs;
      for (const ValueId input : node.inputs) inputs.push_back(value_of(input));
      rebuilder_.replace(old, graph_.add_constant(evaluate_node(node, inputs), node.name));
    } else if (has_role(node, Role::view)) {
      viewed_.resize(id + 1, no_value);
      viewed_[id] = source_of(node.inputs[0]);
    }
  }

 private:
  /// Shapes, scalars and biases are below this, and weights above.
  static constexpr Index small_view = 4096;
  /// A mask or table up to this many elements is kept with the plan, whatever it is made from.
  static constexpr Index small_result = Index{1} << 20;

  /// The constant that a value is, or is a view of.
  ValueId source_of(ValueId id) const {
    return graph_[id].op == "const" ? id : (id < viewed_.size() ? viewed_[id] : no_value);
  }
  bool is_known(ValueId id) const { return source_of(id) != no_value; }

  bool pays(const GraphNode& node) const {
    const Index count = node.result.shape.product();
    if (has_role(node, Role::view)) return count <= small_view && graph_[node.inputs[0]].op == "const";
    Index held = 0;
    for (const ValueId input : node.inputs) {
      const Index stored = graph_[source_of(input)].value.size();
      if (graph_.type_of(input).shape.product() > std::max(stored, small_result)) return false;
      held += stored;
    }
    return count <= std::max(held, small_result);
  }

  AnyConstant value_of(ValueId id) const {
    std::vector<ValueId> views;
    for (; graph_[id].op != "const"; id = graph_[id].inputs[0]) views.push_back(id);
    AnyConstant value = graph_[id].value;
    for (auto view = views.rbegin(); view != views.rend(); ++view) value = evaluate_node(graph_[*view], {&value, 1});
    return value;
  }

  Rebuilder& rebuilder_;
  Graph& graph_;
  std::vector<ValueId> viewed_;
};

inline std::string listed_inputs(const Graph& graph, std::span<const Array> inputs) {
  std::string text;
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    text += (place > 0 ? ", '" : "'") + graph.inputs()[place].name + "' " + to_string(inputs[place].shape());
  }
  return text;
}

}  // namespace specialization

std::vector<bool> nodes_that_decide_attributes(const Graph& graph) {
  std::vector<bool> decides(graph.size());
  for (auto id = static_cast<ValueId>(graph.size()); id-- > 0;) {
    const GraphNode& node = graph[id];
    const std::size_t first = decides[id] && node.op != "shape_of" ? 0 : node.operands().size();
    for (std::size_t place = first; place < node.inputs.size(); ++place) decides[node.inputs[place]] = true;
  }
  return decides;
}

Graph specialize(const Graph& graph, std::span<const Array> inputs) {
  const std::vector<bool> decides = nodes_that_decide_attributes(graph);
  Rebuilder rebuilder(graph);
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    const Port& port = graph.inputs()[place];
    Array input = inputs[place];
    input.type = graph.type_of(port.value).type;
    const ValueId id = rebuilder.graph.add_input(port.name, {input.type, input.shape()}, port.is_unsigned);
    rebuilder.replace(port.value, decides[port.value] ? rebuilder.graph.add_constant(constant_from(input)) : id);
  }
  specialization::Folder folder(rebuilder);
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == "input") continue;
    explain_failure([&] { folder.copy(id, decides[id]); },
                    [&](std::string_view cause) {
                      fail("Executor", "the inputs ", specialization::listed_inputs(graph, inputs), " do not fit ",
                           describe(graph, id), ": ", cause);
                    });
  }
  return rebuilder.finish();
}

void precompute(Graph& graph) {
  Rebuilder rebuilder(graph);
  specialization::Folder folder(rebuilder);
  for (ValueId id = 0; id < graph.size(); ++id) folder.copy(id, false);
  graph = rebuilder.finish();
}

}  // namespace weft::detail
