#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "weft/graph/passes/channel_folding.hpp"
#include "weft/graph/passes/constants.hpp"
#include "weft/graph/passes/walk.hpp"
#include "weft/rewrite/rules/permutations.hpp"

namespace weft::detail::graph_passes {
namespace channel_folding {

inline bool all_finite(const Reals& values) {
  return std::all_of(values.begin(), values.end(), [](double value) { return std::isfinite(value); });
}

/// Whether none has overflowed, and the largest is not subnormal, where it would have lost digits.
inline bool are_in_range(const Reals& weights, DType type) {
  double least_normal = type == DType::float64 ? std::numeric_limits<double>::min() : 0x1p-126;
  if (type == DType::float16) least_normal = 0x1p-14;
  const auto is_normal = [=](double weight) { return std::abs(weight) >= least_normal; };
  return all_finite(weights) && std::any_of(weights.begin(), weights.end(), is_normal);
}

/// Nothing unless it is a producer with constant floating weights and bias.
inline std::optional<ChannelMap> map_of_producer(const Graph& graph, const GraphNode& node, bool with_matmul) {
  const bool is_matmul = with_matmul && node.is("matmul") && graph.type_of(node.inputs[1]).rank() >= 2;
  if (!is_matmul && !node.is("conv") && !node.is("conv_transpose")) return std::nullopt;
  for (const ValueId parameter : node.operands().subspan(1)) {
    if (!is_float_constant(graph, parameter) || graph.type_of(parameter).shape.product() == 0) return std::nullopt;
  }
  const std::size_t axis = is_matmul || node.attributes.flag("channels_last") ? node.result.rank() - 1 : 1;
  if (node.result.shape[axis] == dyn) return std::nullopt;
  const auto channels = static_cast<std::size_t>(node.result.shape[axis]);
  return ChannelMap{axis, Reals(channels, 1),
                    node.inputs.size() > 2 ? reals_of(float_constant(graph, node.inputs[2])) : Reals(channels)};
}

struct Folded {
  ValueId producer;
  /// The producer takes `weights` permuted by `order`, so transposed weights are scaled as they lie.
  AnyConstant weights;
  Dims order;
  AnyConstant bias;
};

/// Nothing if a weight or a bias would overflow, or all weights would underflow.
inline std::optional<Folded> fold(const Graph& graph, ValueId producer, const ChannelMap& map) {
  const GraphNode& node = graph[producer];
  const DType type = node.result.type;
  const GraphNode& given = graph[node.inputs[1]];
  const bool is_transposed_conv = node.op == "conv_transpose";
  const bool keeps_permute = given.is("permute") && !is_transposed_conv;
  const Dims order = keeps_permute ? order_of(given) : natural_order(given.result.rank());
  AnyConstant weights = float_constant(graph, keeps_permute ? given.inputs[0] : node.inputs[1]);
  const Dims shape = weights.shape();
  const Index channels = std::ssize(map.scale);

  if (std::any_of(map.scale.begin(), map.scale.end(), [](double scale) { return scale != 1; })) {
    Dims scale_shape = Dims::filled(shape.size(), 1);
    if (is_transposed_conv) {  // its weights are [channels, filters / groups, taps...]
      const Index groups = node.attributes.integer("groups");
      weights = reshaped(weights, {groups, shape[0] / groups, shape[1], -1});
      scale_shape = {groups, 1, shape[1], 1};
    } else {
      scale_shape[static_cast<std::size_t>(node.op == "conv" ? order[0] : order.back())] = channels;
    }
    const DType real = computed_in(type);
    weights = compute("multiply", {converted(weights, real), constant_of(map.scale, real, scale_shape)});
    weights = reshaped(converted(weights, type), shape);
    // Reading the weights again is worth it only where a sane model could leave the range.
    const auto is_extreme = [](double scale) { return scale != 0 && std::abs(std::ilogb(scale)) >= 32; };
    const bool may_leave = type == DType::float16 || std::any_of(map.scale.begin(), map.scale.end(), is_extreme);
    if (may_leave && !are_in_range(reals_of(weights), type)) return std::nullopt;
  }
  AnyConstant bias = constant_of(map.shift, type, {channels});
  if (!all_finite(reals_of(bias))) return std::nullopt;
  return Folded{producer, std::move(weights), order, std::move(bias)};
}

inline ValueId add_folded(Rebuilder& rebuilder, const Folded& folded, const std::string& weights_name) {
  Graph& graph = rebuilder.graph;
  GraphNode node = rebuilder.mapped(folded.producer);
  node.inputs = {node.inputs[0], add_permute(graph, graph.add_constant(folded.weights, weights_name), folded.order)};
  const ValueId bias = graph.add_constant(folded.bias);
  if (node.op == "matmul") return graph.add("add", {graph.add(std::move(node)), bias});
  node.inputs.push_back(bias);
  return graph.add(std::move(node));
}

}  // namespace channel_folding

bool ChannelMap::follow_batch_norm(const Graph& graph, const GraphNode& node, ValueId value) {
  if (!node.is("batch_norm") || node.inputs[0] != value) return false;
  if (checked_axis(node.op, node.attributes.integer("axis"), node.result.rank()) != axis) return false;
  std::vector<Reals> parameters;
  for (const ValueId parameter : node.operands().subspan(1)) {
    if (!is_float_constant(graph, parameter)) return false;
    parameters.push_back(reals_of(float_constant(graph, parameter)));
  }
  const double eps = node.attributes.real("eps");
  for (std::size_t channel = 0; channel < scale.size(); ++channel) {
    const auto parameter = [&](std::size_t operand) { return parameters[operand - 1][channel]; };
    const double factor = parameter(3) / std::sqrt(parameter(2) + eps);
    scale[channel] *= factor;
    shift[channel] = (shift[channel] - parameter(1)) * factor + parameter(4);
  }
  return true;
}

bool ChannelMap::follow_arithmetic(const Graph& graph, const GraphNode& node, ValueId value) {
  const bool commutes = node.is("add") || node.is("multiply");
  if (!commutes && !((node.is("subtract") || node.is("divide")) && node.inputs[0] == value)) return false;
  const ValueId other = node.inputs[node.inputs[0] == value ? 1 : 0];
  const std::size_t rank = graph.type_of(value).rank();
  if (!is_float_constant(graph, other) || graph.type_of(other).rank() > rank) return false;
  Dims rest = aligned_shape(graph.type_of(other).shape, rank);
  if (rest[axis] == std::ssize(scale)) rest[axis] = 1;
  if (rest != Dims::filled(rank, 1)) return false;

  const Reals numbers = reals_of(float_constant(graph, other));
  if (!channel_folding::all_finite(numbers)) return false;
  const bool shifts = node.op == "add" || node.op == "subtract";
  // A shift that takes half of the digits away is meant to round, as in `(x + 12582912) - 12582912`.
  const double coarse = is_short_float(node.result.type) ? 32 : 4096;
  if (shifts && std::ranges::any_of(numbers, [&](double number) { return std::abs(number) >= coarse; })) return false;
  for (std::size_t channel = 0; channel < scale.size(); ++channel) {
    const double number = numbers[channel % numbers.size()];
    if (shifts) {
      shift[channel] += commutes ? number : -number;
    } else {
      scale[channel] *= commutes ? number : 1 / number;
      shift[channel] *= commutes ? number : 1 / number;
    }
  }
  return true;
}

bool fold_into_producers(std::string_view pass, Graph& graph, bool with_matmul,
                         Link (*follow)(ChannelMap&, const Graph&, const GraphNode&, ValueId)) {
  using namespace channel_folding;
  const std::vector<std::uint32_t> uses = needed_uses(graph);
  std::vector<ValueId> only_user(graph.size(), no_value);
  for_each_needed(pass, graph, [&](ValueId id) {
    for (const ValueId input : graph[id].inputs) only_user[input] = uses[input] == 1 ? id : no_value;
  });

  std::unordered_map<ValueId, Folded> folds;
  for_each_needed(pass, graph, [&](ValueId producer) {
    if (only_user[producer] == no_value) return;
    std::optional<ChannelMap> map = map_of_producer(graph, graph[producer], with_matmul);
    if (!map) return;
    ValueId last = no_value;
    ChannelMap up_to_last = {};
    for (ValueId value = producer; only_user[value] != no_value; value = only_user[value]) {
      const Link link = follow(*map, graph, graph[only_user[value]], value);
      if (link == Link::none || !all_finite(map->scale) || !all_finite(map->shift)) break;
      if (link != Link::folds) continue;
      last = only_user[value];
      up_to_last = *map;
    }
    if (last == no_value) return;
    if (std::optional<Folded> folded = fold(graph, producer, up_to_last)) folds.emplace(last, std::move(*folded));
  });
  if (folds.empty()) return false;

  rebuild(pass, graph, [&](Rebuilder& rebuilder, ValueId id) {
    const auto found = folds.find(id);
    if (found == folds.end()) return rebuilder.copy(id);
    return add_folded(rebuilder, found->second, graph[graph[found->second.producer].inputs[1]].name);
  });
  return true;
}

}  // namespace weft::detail::graph_passes
