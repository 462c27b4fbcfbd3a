#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include "weft/core/quantized.hpp"
#include "weft/graph/passes/picking.hpp"
#include "weft/quant/bias_correction.hpp"
#include "weft/quant/solution.hpp"

namespace weft::quant {
namespace anchoring {

inline constexpr std::uint32_t every_candidate = ~0U;

/// The values that hold what a mask fills in. Any scale that covers that would round all else to zero.
inline std::vector<bool> masked_values(const Graph& graph) {
  constexpr double least_fill = 1e4;  // BERT's; newer models take the lowest float
  std::vector<bool> is_masked(graph.size());
  for (ValueId id = 0; id < graph.size(); ++id) {
    const GraphNode& node = graph[id];
    if (!is_floating(node.result.type)) continue;
    if (node.op == "const") {
      const Reals values = reals_of(node.value);
      const auto is_fill = [](double value) { return !std::isfinite(value) || value <= -least_fill; };
      is_masked[id] = std::ranges::any_of(values, is_fill) &&
                      std::ranges::all_of(values, [&](double value) { return value == 0 || is_fill(value); });
    } else if (detail::picks_elements(node.op) || node.op == "add" || node.op == "subtract" || node.op == "multiply" ||
               node.op == "cast" || node.op == "fill" || node.op == "broadcast" || node.op == "triu") {
      is_masked[id] = std::ranges::any_of(node.operands(), [&](ValueId operand) { return is_masked[operand]; });
    }
  }
  return is_masked;
}

class Builder {
 public:
  Builder(const Graph& graph, const Calibration& calibration, const Configuration& configuration)
      : graph_(graph),
        calibration_(calibration),
        configuration_(configuration),
        solution_{ConstraintGraph(configuration.candidates), std::vector<Solution::Node>(graph.size())},
        constraints_(solution_.constraints),
        uses_(count_uses(graph)),
        results_(graph.size()) {}

  Solution build() && {
    find_biases();
    for (ValueId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].op != "const") add_anchors(id);
    }
    for (std::size_t place = 0; place < graph_.outputs().size(); ++place) {
      add_operand(no_value, "output", place, graph_.outputs()[place].value);
    }
    add_facts();
    for (const Override& given : configuration_.overrides) add_override(given);
    constraints_.propagate();
    return std::move(solution_);
  }

 private:
  void find_biases() {
    for (ValueId id = 0; id < graph_.size(); ++id) {
      const GraphNode& node = graph_[id];
      solution_.nodes[id].leader = id;
      for (std::size_t side = 0; node.is("add") && side < 2; ++side) {
        const GraphNode& product = graph_[node.inputs[side]];
        const GraphNode& bias = graph_[node.inputs[1 - side]];
        if (!product.is("matmul") || uses_[node.inputs[side]] != 1 || product.result != node.result ||
            bias.op != "const" || bias.result.rank() == 0 || graph_.type_of(product.inputs[1]).rank() < 2 ||
            bias.value.size() != bias.result.shape.back() || bias.value.size() != node.result.shape.back()) {
          continue;
        }
        solution_.nodes[id].leader = node.inputs[side];
        solution_.nodes[node.inputs[side]].is_merged = true;
      }
    }
  }

  Id add_result(ValueId value) {
    const Id anchor = constraints_.add_result(value, graph_[value].op, graph_.type_of(value).type);
    constraints_.set_rule(anchor, Rule::expressed_only);
    results_[value].push_back(anchor);
    return anchor;
  }

  /// A constant has a result of its own for each use, so that its uses may differ.
  Id add_operand(ValueId node, const std::string& op, std::size_t position, ValueId value) {
    if (!is_floating(graph_.type_of(value).type)) return no_id;
    const Id source = graph_[value].op == "const" ? add_result(value) : solution_.nodes[value].result;
    if (source == no_id) return no_id;
    const Id anchor = constraints_.add_operand(node, op, position, value, graph_.type_of(value).type);
    constraints_.set_rule(anchor, Rule::expressed_only);
    constraints_.couple(source, anchor);
    return anchor;
  }

  void add_anchors(ValueId id) {
    const GraphNode& node = graph_[id];
    Solution::Node& own = solution_.nodes[id];
    for (const ValueId operand : node.operands())
      own.operands.push_back(add_operand(id, node.op, own.operands.size(), operand));
    if (!is_floating(node.result.type) || own.is_merged) return;
    own.result = add_result(id);

    const GraphNode& leader = graph_[own.leader];
    const auto handler = configuration_.handlers.find(leader.op);
    if (handler == configuration_.handlers.end() || leader.attributes.has("unsigned")) return;
    Anchors anchors = {graph_, leader, constraints_, solution_.nodes[own.leader].operands, own.result};
    if (own.leader != id) anchors.operands.push_back(own.operands[own.operands[0] == no_id ? 1 : 0]);
    handler->second(anchors);
    own.needs_integer_neighbours = configuration_.only_between_integers.contains(leader.op);

    if (!(node.is("relu") || node.is("clamp")) || uses_[node.inputs[0]] != 1) return;
    Solution::Node& producer = solution_.nodes[node.inputs[0]];
    producer.is_merged = producer.result != no_id && constraints_[producer.result].rule == Rule::direct &&
                         constraints_[own.result].rule == Rule::direct &&
                         constraints_[producer.result].cluster == constraints_[own.result].cluster;
  }

  void add_facts() {
    const std::vector<bool> is_masked = masked_values(graph_);
    for (ValueId id = 0; id < graph_.size(); ++id) {
      if (results_[id].empty()) continue;
      const Statistics& measured = calibration_.values[id];
      const std::optional<Range> whole =
          measured.moments.count > 0 ? measured.moments.range() : configuration_.default_range;
      const std::optional<Range> clipped = whole ? std::optional(measured.histogram.best_range(*whole, 256)) : whole;
      for (const Id anchor : results_[id]) {
        if (whole && !solution_.nodes[id].is_merged)
          constraints_.require_range(anchor, *clipped, Salience::measured, whole);
        if (graph_.type_of(id).type != DType::float32) {
          constraints_.disable(anchor, every_candidate, "only float32 is quantized");
        } else if (is_masked[id]) {
          constraints_.disable(anchor, every_candidate, "it holds a mask's fill value");
        } else if (graph_[id].op == "const" && measured.moments.non_finite > 0) {
          constraints_.disable(anchor, every_candidate, "a constant is not finite");
        }
      }
    }
  }

  std::vector<ValueId> values_meant_by(const Override& given) const {
    if (const auto* id = std::get_if<ValueId>(&given.value))
      return std::vector<ValueId>(*id < graph_.size() ? 1 : 0, *id);
    const auto& name = std::get<std::string>(given.value);
    std::vector<ValueId> values;
    for (const Port& output : graph_.outputs()) {
      if (output.name == name) values.push_back(output.value);
    }
    for (ValueId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].name == name) values.push_back(id);
    }
    return values;
  }

  void add_override(const Override& given) {
    bool found = false;
    for (ValueId value : values_meant_by(given)) {
      // A matmul with a bias has the result of that addition.
      for (ValueId id = value; results_[value].empty() && id < graph_.size(); ++id) {
        if (solution_.nodes[id].leader == value) value = id;
      }
      solution_.nodes[value].is_overridden = given.range || given.parameters;
      for (const Id anchor : results_[value]) {
        found = true;
        if (given.range) constraints_.require_range(anchor, *given.range, Salience::forced);
        if (given.parameters) constraints_.require_parameters(anchor, *given.parameters, Salience::forced);
        if (given.disabled != 0) constraints_.disable(anchor, given.disabled, "an override rules out its types");
      }
    }
    if (found) return;
    const auto* name = std::get_if<std::string>(&given.value);
    detail::fail("quantize", "an override names ",
                 name != nullptr ? "'" + *name + "'" : "node " + std::to_string(std::get<ValueId>(given.value)),
                 ", which is no float value of the prepared graph");
  }

  const Graph& graph_;
  const Calibration& calibration_;
  const Configuration& configuration_;
  Solution solution_;
  ConstraintGraph& constraints_;
  std::vector<std::uint32_t> uses_;
  std::vector<std::vector<Id>> results_;
};

inline void fit_biases(const Graph& graph, ConstraintGraph& constraints) {
  for (Id id = 0; id < constraints.size(); ++id) {
    if (constraints[id].kind != Vertex::Kind::propagate_explicit_scale) continue;
    const Id weight = constraints[id].incoming[1];
    const Vertex& bias = constraints[constraints[id].outgoing[0]];
    const std::optional<QuantizedType>& input = constraints.selected(constraints[id].incoming[0]);
    if (!input || !constraints.selected(weight) || graph[bias.value].op != "const") continue;
    // It has no type yet if the product of the scales is too small for a float, as in a channel that training let die.
    const DType storage = bias.metadata.selected ? bias.metadata.selected->storage : DType::int32;
    // The other half is room for its correction and for the sums, which take a slow path if the total overflows.
    const double most = static_cast<double>(detail::highest_stored(storage)) / 2;
    constexpr double least_step = 2.0 * std::numeric_limits<float>::min();
    Parameters grown = constraints.selected(weight)->parameters;
    const Reals values = reals_of(graph[bias.value].value);
    for (std::size_t channel = 0; channel < values.size(); ++channel) {
      float& scale = grown.scales[channel % grown.scales.size()];
      const double step = std::isfinite(values[channel]) ? std::max(std::abs(values[channel]) / most, least_step) : 0;
      scale = std::max(scale, static_cast<float>(step / input->parameters.scales[0]));
    }
    if (grown != constraints.selected(weight)->parameters)
      constraints.require_parameters(weight, grown, Salience::required);
  }
  constraints.propagate();
}

inline void correct_biases(const Graph& graph, const Calibration& calibration, Solution& solution) {
  const ConstraintGraph& constraints = solution.constraints;
  for (Id id = 0; id < constraints.size(); ++id) {
    if (constraints[id].kind != Vertex::Kind::propagate_explicit_scale) continue;
    const Vertex& weight = constraints[constraints[id].incoming[1]];
    const Id bias = constraints[id].outgoing[0];
    const GraphNode& product = graph[weight.node];
    const GraphNode& given = graph[constraints[bias].value];
    const Statistics& input = calibration.values[product.inputs[0]];
    if (!constraints.selected(bias) || !weight.metadata.selected || given.op != "const" || input.channels.empty() ||
        input.axis != detail::summed_axis(graph, product)) {
      continue;
    }
    solution.corrected_biases[bias] =
        detail::corrected_bias(graph, product, *weight.metadata.selected, input.channels, given.value);
  }
}

}  // namespace anchoring

Solution solve(const Graph& graph, const Calibration& calibration, const Configuration& configuration) {
  if (calibration.values.size() != graph.size()) detail::fail("quantize", "the calibration is of another graph");
  Solution solution = anchoring::Builder(graph, calibration, configuration).build();
  anchoring::fit_biases(graph, solution.constraints);
  if (configuration.correct_biases) anchoring::correct_biases(graph, calibration, solution);
  return solution;
}

}  // namespace weft::quant
