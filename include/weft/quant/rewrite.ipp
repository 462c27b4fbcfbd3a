#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "weft/graph/passes/constants.hpp"
#include "weft/quant/rewrite.hpp"

namespace weft::detail {
namespace static_rewrite {

using namespace quant;

inline std::pair<ValueId, ValueId> add_parameters(Graph& graph, const QuantizedType& type) {
  const Parameters& parameters = type.parameters;
  const Dims shape = parameters.axis ? Dims{parameters.scales.size()} : Dims{};
  return {graph.add_constant(AnyConstant(copied_elements(parameters.scales.data(), DType::float32, shape))),
          graph.add_scalar(type.storage, static_cast<double>(parameters.zero_point))};
}

inline Attributes axis_of(const QuantizedType& type) { return {{"axis", type.parameters.axis.value_or(0)}}; }

class Rewriter {
 public:
  Rewriter(Rebuilder& rebuilder, const Graph& graph, const Solution& solution)
      : rebuilder_(rebuilder),
        graph_(graph),
        nodes_(solution.nodes),
        constraints_(solution.constraints),
        corrected_biases_(solution.corrected_biases),
        operators_(graph.size()),
        is_stored_(graph.size()),
        rounded_(graph.size(), no_value) {}

  std::vector<Report::Layer> rewrite() {
    for (ValueId id = 0; id < graph_.size(); ++id) note_anchors(id);
    for (ValueId id = 0; id < graph_.size(); ++id) check_operands(id);
    for (auto id = static_cast<ValueId>(graph_.size()); id-- > 0;) check_users(id);
    std::vector<Report::Layer> layers;
    for (ValueId id = 0; id < graph_.size(); ++id) {
      copy(id);
      if (!is_float_layer(graph_[id]) || nodes_[id].result == no_id) continue;
      const GraphNode& leader = graph_[nodes_[id].leader];
      const Operator& own = operators_[nodes_[id].leader];
      const std::string& reason = own.obstacle.empty() ? no_handler : own.obstacle;
      layers.push_back({id, leader.op, leader.name, own.is_quantized(), own.is_quantized() ? own.types : reason});
    }
    for (const Port& output : graph_.outputs()) {
      rebuilder_.graph.add_output(output.name, as_float(output.value), output.is_unsigned);
    }
    return layers;
  }

 private:
  static inline const std::string no_handler = "it has no integer form";

  struct Operator {
    bool wants_integers = false;
    /// Why one of its anchors has no type.
    std::string obstacle;
    std::string types;

    bool is_quantized() const { return wants_integers && obstacle.empty(); }
  };

  void note_anchors(ValueId id) {
    Operator& own = operators_[nodes_[id].leader];
    std::vector<Id> anchors = nodes_[id].operands;
    anchors.push_back(nodes_[id].result);
    for (const Id number : anchors) {
      if (number == no_id || constraints_[number].rule == Rule::expressed_only) continue;
      const Vertex& anchor = constraints_[number];
      own.wants_integers = true;
      if (!anchor.metadata.selected) {
        if (!own.obstacle.empty()) continue;
        own.obstacle = anchor.cluster == no_id ? "nothing uses it" : constraints_[anchor.cluster].remark;
      } else if (anchor.kind == Vertex::Kind::operand) {
        own.types += (own.types.empty() ? "" : ", ") + to_string(*anchor.metadata.selected);
      }
    }
  }

  bool may_stay_float(ValueId id) const {
    return nodes_[id].needs_integer_neighbours && !nodes_[id].is_overridden &&
           operators_[nodes_[id].leader].is_quantized();
  }

  void check_operands(ValueId id) {
    const auto is_float = [&](Id anchor) {
      if (!is_quantized(anchor)) return false;
      const ValueId value = constraints_[anchor].value;
      return graph_[value].op != "const" && !nodes_[value].is_overridden &&
             !operators_[nodes_[value].leader].is_quantized();
    };
    if (may_stay_float(id) && std::ranges::any_of(nodes_[id].operands, is_float)) {
      operators_[nodes_[id].leader].obstacle = "an operand is float";
    }
  }

  /// Its users have had their turn. A table is stored as integers whoever uses its rows, for its size.
  void check_users(ValueId id) {
    const GraphNode& node = graph_[id];
    if (nodes_[id].is_overridden) is_stored_[id] = true;
    if (may_stay_float(id) && !is_stored_[id] && !(is_lookup(node) && graph_[node.inputs[0]].op == "const")) {
      operators_[nodes_[id].leader].obstacle = "only float operators use it";
    }
    for (const Id anchor : nodes_[id].operands) {
      if (is_quantized(anchor)) is_stored_[constraints_[anchor].value] = true;
    }
  }

  bool is_quantized(Id operand) const {
    return operand != no_id && constraints_[operand].rule != Rule::expressed_only &&
           operators_[nodes_[constraints_[operand].node].leader].is_quantized();
  }

  bool sees_integers(Id operand) const {
    return is_quantized(operand) && !nodes_[constraints_[operand].value].is_merged;
  }

  /// The value after a trip through its quantized type.
  ValueId rounded(ValueId value) {
    if (rounded_[value] != no_value) return rounded_[value];
    const QuantizedType& type = *constraints_.selected(nodes_[value].result);
    Graph& graph = rebuilder_.graph;
    const auto [scale, zero_point] = add_parameters(graph, type);
    const ValueId stored = graph.add("quantize", {rebuilder_[value], scale, zero_point}, axis_of(type));
    return rounded_[value] = graph.add("dequantize", {stored, scale, zero_point}, axis_of(type));
  }

  /// What a float operator reads. A result that no integer operator needs is not rounded on its way there.
  ValueId as_float(ValueId value) {
    const Id result = nodes_[value].result;
    const bool exists_only_stored = result != no_id && constraints_[result].rule == Rule::direct &&
                                    operators_[nodes_[value].leader].is_quantized() && is_stored_[value];
    return exists_only_stored ? rounded(value) : rebuilder_[value];
  }

  ValueId rounded_constant(Id anchor) {
    const GraphNode& node = graph_[constraints_[anchor].value];
    const QuantizedType& type = *constraints_.selected(anchor);
    const bool is_bias = nodes_[constraints_[anchor].node].leader != constraints_[anchor].node;
    const auto corrected = corrected_biases_.find(anchor);
    const AnyConstant& value = corrected == corrected_biases_.end() ? node.value : corrected->second;
    return add_rounded(rebuilder_.graph, is_bias ? graph_passes::reshaped(value, {value.size()}) : value, type,
                       node.name);
  }

  void copy(ValueId id) {
    if (graph_[id].op == "input" || graph_[id].op == "const") {
      rebuilder_.copy(id);
      return;
    }
    GraphNode node = rebuilder_.mapped(id);
    for (std::size_t position = 0; position < node.inputs.size(); ++position) {
      const ValueId value = graph_[id].inputs[position];
      const Id anchor = position < nodes_[id].operands.size() ? nodes_[id].operands[position] : no_id;
      if (sees_integers(anchor)) {
        node.inputs[position] = graph_[value].op == "const" ? rounded_constant(anchor) : rounded(value);
      } else if (!nodes_[value].is_merged) {
        node.inputs[position] = as_float(value);
      }
    }
    rebuilder_.replace(id, rebuilder_.graph.add(std::move(node)));
  }

  Rebuilder& rebuilder_;
  const Graph& graph_;
  const std::vector<Solution::Node>& nodes_;
  const ConstraintGraph& constraints_;
  const std::map<Id, AnyConstant>& corrected_biases_;
  std::vector<Operator> operators_;
  std::vector<bool> is_stored_;
  std::vector<ValueId> rounded_;
};

}  // namespace static_rewrite

std::vector<ValueId> add_stored(Graph& graph, const AnyConstant& constant, const quant::QuantizedType& type,
                                const std::string& name) {
  const auto [scale, zero_point] = static_rewrite::add_parameters(graph, type);
  AnyConstant stored = graph_passes::compute("quantize", {constant, graph[scale].value, graph[zero_point].value},
                                             static_rewrite::axis_of(type));
  return {graph.add_constant(std::move(stored), name), scale, zero_point};
}

ValueId add_rounded(Graph& graph, const AnyConstant& constant, const quant::QuantizedType& type,
                    const std::string& name) {
  return graph.add("dequantize", add_stored(graph, constant, type, name), static_rewrite::axis_of(type));
}

std::vector<quant::Report::Layer> rewrite_statically(Rebuilder& rebuilder, const Graph& graph,
                                                     const quant::Solution& solution) {
  return static_rewrite::Rewriter(rebuilder, graph, solution).rewrite();
}

}  // namespace weft::detail
