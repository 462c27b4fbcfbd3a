#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "weft/graph/passes.hpp"
#include "weft/graph/passes/constants.hpp"
#include "weft/graph/passes/walk.hpp"
#include "weft/rewrite/rules/channel_axis.hpp"

namespace weft {
namespace detail::batch_norm_spellings {

struct Match {
  /// x, mean, variance, gamma and beta.
  std::array<ValueId, 5> operands;
  std::size_t axis;
  double eps;
};

class Matcher {
 public:
  explicit Matcher(const Graph& graph) : graph_(graph), uses_(graph_passes::needed_uses(graph)) {}

  /// `normalised * gamma + beta`.
  std::optional<Match> match(ValueId id) const {
    if (!graph_[id].is("add") || !is_floating(graph_.type_of(id).type)) return std::nullopt;
    for (const auto& [scaled, beta] : both_ways(id)) {
      if (!is_private(scaled, "multiply")) continue;
      for (const auto& [normalised, gamma] : both_ways(scaled)) {
        if (const auto found = match_normalised(normalised, gamma, beta)) return found;
      }
    }
    return std::nullopt;
  }

 private:
  using Pair = std::pair<ValueId, ValueId>;

  std::array<Pair, 2> both_ways(ValueId id) const {
    const std::vector<ValueId>& operands = graph_[id].inputs;
    return {Pair{operands[0], operands[1]}, Pair{operands[1], operands[0]}};
  }

  bool is_private(ValueId id, std::string_view op) const { return graph_[id].is(op) && uses_[id] == 1; }

  /// A parameter may be expanded to [C, 1, 1] at any step, and again by `make_broadcastable`.
  ValueId unexpanded(ValueId id) const {
    for (int step = 0; step < 4 && graph_passes::only_reshapes(graph_[id]); ++step) id = graph_[id].inputs[0];
    return id;
  }

  /// The operand of that operator, or `no_value`.
  ValueId under(ValueId id, std::string_view op) const {
    const GraphNode& node = graph_[unexpanded(id)];
    return node.is(op) ? node.inputs[0] : no_value;
  }

  /// The `v` of `rsqrt(v)` or `1 / sqrt(v)`, or `no_value`.
  ValueId under_inverse_root(ValueId id) const {
    const GraphNode& node = graph_[unexpanded(id)];
    if (!node.is("divide")) return under(id, "rsqrt");
    return graph_passes::float_scalar(graph_, node.inputs[0]) == 1.0 ? under(node.inputs[1], "sqrt") : no_value;
  }

  /// Whether it was promoted or converted from another floating type.
  bool is_of_mixed_type(ValueId id) const {
    const ValueId source = under(id, "cast");
    return source != no_value && is_floating(graph_.type_of(source).type);
  }

  /// `(x - mean) / sqrt(variance + eps)`, or a product that equals it.
  std::optional<Match> match_normalised(ValueId id, ValueId gamma, ValueId beta) const {
    const bool divides = is_private(id, "divide");
    if (!divides && !is_private(id, "multiply")) return std::nullopt;
    for (const auto& [centred, factor] : both_ways(id)) {
      if (!is_private(centred, "subtract") || (divides && centred != graph_[id].inputs[0])) continue;
      const ValueId radicand = divides ? under(factor, "sqrt") : under_inverse_root(factor);
      if (radicand == no_value || !graph_[unexpanded(radicand)].is("add")) continue;
      const ValueId x = graph_[centred].inputs[0];
      const ValueId mean = graph_[centred].inputs[1];
      const auto shape = [&](ValueId value) { return graph_.type_of(value).shape; };
      const auto axis = batch_norm_axis(shape(x), {shape(mean), shape(factor), shape(gamma), shape(beta)});
      if (!axis) continue;
      for (const auto& [variance, number] : both_ways(unexpanded(radicand))) {
        const double eps = graph_passes::float_scalar(graph_, number).value_or(-1);
        const Match found = {
            {x, unexpanded(mean), unexpanded(variance), unexpanded(gamma), unexpanded(beta)}, *axis, eps};
        bool fits = eps >= 0;
        for (const ValueId operand : found.operands) fits = fits && !is_of_mixed_type(operand);
        if (fits) return found;
      }
    }
    return std::nullopt;
  }

  const Graph& graph_;
  std::vector<std::uint32_t> uses_;
};

}  // namespace detail::batch_norm_spellings

bool passes::recognize_batch_norm(Graph& graph) {
  using namespace detail::batch_norm_spellings;
  using namespace detail::graph_passes;
  const Matcher matcher(graph);
  std::unordered_map<ValueId, Match> matches;
  for_each_needed("recognize_batch_norm", graph, [&](ValueId id) {
    if (const auto found = matcher.match(id)) matches.emplace(id, *found);
  });
  if (matches.empty()) return false;

  rebuild("recognize_batch_norm", graph, [&](Rebuilder& rebuilder, ValueId id) {
    const auto found = matches.find(id);
    if (found == matches.end()) return rebuilder.copy(id);
    const auto& [operands, axis, eps] = found->second;
    GraphNode node = {.op = "batch_norm",
                      .inputs = {rebuilder[operands[0]]},
                      .attributes = {{"axis", axis}, {"eps", eps}},
                      .result = graph.type_of(id),
                      .name = graph[id].name};
    const Dims channels = {graph.type_of(operands[0]).shape[axis]};
    for (const ValueId parameter : std::span(operands).subspan(1)) {
      node.inputs.push_back(add_reshape(rebuilder.graph, rebuilder[parameter], channels));
    }
    return rebuilder.graph.add(std::move(node));
  });
  return true;
}

}  // namespace weft
