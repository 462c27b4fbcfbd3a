#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "weft/graph/evaluate.hpp"
#include "weft/graph/executor/copy.hpp"
#include "weft/graph/executor/listing.hpp"
#include "weft/graph/executor/specialize.hpp"
#include "weft/graph/operation.hpp"
#include "weft/graph/rebuilder.hpp"
#include "weft/io/text.hpp"

namespace weft::detail {
namespace specialization {

/// Copies nodes, and replaces those whose inputs are known by their values.
class Folder {
 public:
  Folder(const Graph& old, Rebuilder& rebuilder) : rebuilder_(rebuilder), graph_(rebuilder.graph) {
    std::unordered_set<const std::byte*> seen;
    for (const GraphNode& node : old.nodes()) {
      if (node.op == "const" && seen.insert(node.value.elements().data).second) budget_ += 4 * node.value.size();
    }
  }

  void copy(ValueId old, bool must_fold) {
    const ValueId id = rebuilder_.copy(old);
    const GraphNode& node = graph_[id];
    if (node.op == "input" || node.op == "const") return;
    if (node.op == "shape_of" && graph_.type_of(node.inputs[0]).is_static()) {
      const GraphNode kept = node;  // the graph is about to grow
      return rebuilder_.replace(old, operation_named(kept.op).expand(graph_, kept.attributes, kept.inputs));
    }
    const bool known = node.late.empty() && !has_side_effects_when_run(node) &&
                       std::all_of(node.inputs.begin(), node.inputs.end(), [&](ValueId in) { return is_known(in); });
    if (!known) {
      if (must_fold) fail("Executor", "a shape or another attribute depends on a function with side effects");
    } else if (must_fold || (!stays_a_view(id) && pays(node))) {
      budget_ -= std::min(budget_, node.result.shape.product());
      std::vector<AnyConstant> inputs;
      inputs.reserve(node.inputs.size());
      for (const ValueId input : node.inputs) inputs.push_back(value_of(input));
      rebuilder_.replace(old, graph_.add_constant(evaluate_node(node, inputs), node.name));
    }
  }

 private:
  /// Shapes, scalars and biases are below this, and weights above.
  static constexpr Index small_view = 4096;
  /// A mask or table up to this many elements is kept with the plan, whatever it is made from.
  static constexpr Index small_result = Index{1} << 20;

  /// A constant under some layout.
  struct Viewed {
    ValueId constant;
    Layout layout;
  };

  bool is_known(ValueId id) const { return graph_[id].op == "const" || views_.contains(id); }
  Viewed viewed(ValueId id) const {
    return graph_[id].op == "const" ? Viewed{id, Layout(graph_.type_of(id).shape)} : views_.at(id);
  }

  /// Notes a view that strides can express, unless it is small enough to copy.
  bool stays_a_view(ValueId id) {
    const GraphNode& node = graph_[id];
    if (!has_role(node, Role::view)) return false;
    if (node.result.shape.product() <= small_view && graph_[node.inputs[0]].op == "const") return false;
    const Viewed operand = viewed(node.inputs[0]);
    const std::optional<Layout> layout = operation_named(node.op).view(node.attributes, operand.layout);
    if (layout) views_.emplace(id, Viewed{operand.constant, *layout});
    return layout.has_value();
  }

  bool pays(const GraphNode& node) const {
    if (node.result.shape.product() > std::max(budget_, small_view)) return false;
    Index held = 0;
    for (const ValueId input : node.inputs) {
      const Index stored = graph_[viewed(input).constant].value.size();
      if (graph_.type_of(input).shape.product() > std::max(stored, small_result)) return false;
      held += stored;
    }
    return node.result.shape.product() <= std::max(held, small_result);
  }

  AnyConstant value_of(ValueId id) const {
    if (graph_[id].op == "const") return graph_[id].value;
    const Viewed& view = views_.at(id);
    return constant_from(plain_array(graph_[view.constant].value.elements()).with(view.layout));
  }

  Rebuilder& rebuilder_;
  Graph& graph_;
  std::unordered_map<ValueId, Viewed> views_;
  /// The elements that results may still take. Each is kept until the end, and each may be twice the one before.
  Index budget_ = 16 * small_result;
};

inline std::string listed_inputs(const Graph& graph, std::span<const Array* const> inputs) {
  return brief_list(inputs.size(), [&](std::size_t place) {
    return "'" + printable(graph.inputs()[place].name) + "' " + to_string(inputs[place]->shape());
  });
}

}  // namespace specialization

Graph specialize(const Graph& graph, std::span<const Array* const> inputs) {
  const std::vector<bool> decides = nodes_that_decide_attributes(graph);
  Rebuilder rebuilder(graph);
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    const Port& port = graph.inputs()[place];
    Array input = *inputs[place];
    input.type = graph.type_of(port.value).type;
    const ValueId id = rebuilder.graph.add_input(port.name, {input.type, input.shape()}, port.is_unsigned);
    rebuilder.replace(port.value, decides[port.value] ? rebuilder.graph.add_constant(constant_from(input)) : id);
  }
  specialization::Folder folder(graph, rebuilder);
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
  specialization::Folder folder(graph, rebuilder);
  for (ValueId id = 0; id < graph.size(); ++id) folder.copy(id, false);
  graph = rebuilder.finish();
}

}  // namespace weft::detail
