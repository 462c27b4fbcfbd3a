#pragma once

#include <limits>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weft/core/quantized.hpp"
#include "weft/quant/rewrite.hpp"

namespace weft::detail {
namespace dynamic_rewrite {

using namespace quant;

class Rewriter {
 public:
  Rewriter(Rebuilder& rebuilder, const Graph& original)
      : rebuilder_(rebuilder), original_(original), graph_(rebuilder.graph), uses_(count_uses(original)) {}

  /// What the report says of the node.
  std::pair<bool, std::string> rewrite(ValueId id) {
    const GraphNode& node = original_[id];
    if (const ValueId sum = with_bias(id); sum != no_value) {
      rebuilder_.replace(id, sum);
      return {true, "the bias of a quantized matmul"};
    }
    const bool is_lookup = detail::is_lookup(node);
    if (!node.is("matmul") && !is_lookup) return keep(id, "only matmuls and embeddings are quantized without samples");

    // Exporters may transpose a table that an embedding shares, which then cannot be folded.
    ValueId source = node.inputs[is_lookup ? 0 : 1];
    const bool is_turned = !is_lookup && original_[source].is("permute") &&
                           original_[source].attributes.integers("order") == Integers{1, 0};
    if (is_turned) source = original_[source].inputs[0];
    const GraphNode& weights = original_[source];
    if (weights.op != "const" || weights.result.rank() != 2) return keep(id, "it has no constant matrix");
    if (weights.result.type != DType::float32) return keep(id, "only float32 is quantized");
    if (weights.value.size() < least_weights) return keep(id, "its weights are too few to pay");
    const std::vector<ValueId>& stored = stored_matrix(source, is_lookup || is_turned ? 0 : 1);
    if (stored.empty()) return keep(id, "a constant is not finite");
    if (is_lookup) {
      rebuilder_.replace(id, look_up(id, stored));
      return {true, "int8 axis 0"};
    }
    rebuilder_.replace(id, multiply(id, stored, is_turned));
    return {true, "uint8 by row at run time, int8 axis 1"};
  }

 private:
  /// Below this, finding and applying the scales costs more than the narrower product saves.
  static constexpr Index least_weights = 1024;

  std::pair<bool, std::string> keep(ValueId id, const char* reason) {
    rebuilder_.copy(id);
    return {false, reason};
  }

  /// Empty if it is not finite.
  const std::vector<ValueId>& stored_matrix(ValueId id, std::size_t axis) {
    const auto [entry, is_new] = matrices_.try_emplace({id, axis});
    if (!is_new) return entry->second;
    Statistics measured;
    measured.axis = axis;
    measured.add(original_[id].value);
    if (measured.moments.non_finite > 0) return entry->second;
    const QuantizedType type = {DType::int8, DType::float32,
                                solve_symmetric(DType::int8, measured.channel_ranges(), axis)};
    return entry->second = add_stored(graph_, original_[id].value, type, original_[id].name);
  }

  ValueId look_up(ValueId id, const std::vector<ValueId>& stored) {
    const auto rows_of = [&](ValueId table) {
      GraphNode node = rebuilder_.mapped(id);
      node.inputs[0] = table;
      node.result = {};
      return graph_.add(std::move(node));
    };
    const ValueId scales = rows_of(graph_.add("unsqueeze", {stored[1]}, {{"axes", Integers{1}}}));
    return graph_.add("multiply", {graph_.add_cast(rows_of(stored[0]), DType::float32), scales});
  }

  struct Rows {
    ValueId stored, scales, zero_point;
  };

  /// Each row has its own scale, so a result depends neither on the rest of its batch nor on padding.
  const Rows& stored_rows(ValueId id) {
    const auto [entry, is_new] = rows_.try_emplace(id);
    if (!is_new) return entry->second;
    const ValueId x = rebuilder_[id];
    const auto number = [&](double value) { return graph_.add_scalar(DType::float32, value); };
    const Attributes last_axis = {{"axes", Integers{-1}}, {"keepdims", true}};
    const ValueId largest = graph_.add(
        "maximum", {graph_.add("max", {x}, last_axis), graph_.add("negate", {graph_.add("min", {x}, last_axis)})});
    const ValueId scales = graph_.add(
        "maximum", {graph_.add("divide", {largest, number(INT8_MAX)}), number(std::numeric_limits<float>::min())});
    // The dot-product instructions take one unsigned operand.
    const ValueId zero_point = graph_.add_scalar(DType::uint8, 128);
    return entry->second = {graph_.add("quantize", {x, scales, zero_point}, {{"axis", 0}}), scales, zero_point};
  }

  ValueId multiply(ValueId id, const std::vector<ValueId>& stored, bool is_turned) {
    const Rows& rows = stored_rows(original_[id].inputs[0]);
    const ValueId weights = is_turned ? graph_.add("permute", {stored[0]}, {{"order", Integers{1, 0}}}) : stored[0];
    const bool wide = needs_wide_sums(DType::uint8, DType::int8, graph_.type_of(weights).shape[0]);
    const ValueId sums = graph_.add({.op = "integer_matmul",
                                     .inputs = {rows.stored, weights, rows.zero_point, stored[2]},
                                     .attributes = {{"wide", wide}},
                                     .name = original_[id].name});
    if (!wide) return graph_.add("rescale_each", {sums, stored[1], rows.scales, graph_.add_scalar(DType::float32, 0)});
    const ValueId zero = graph_.add_scalar(DType::int64, 0);
    return graph_.add("multiply", {graph_.add("dequantize", {sums, stored[1], zero}, {{"axis", -1}}), rows.scales});
  }

  /// Makes a constant that is added to a quantized matmul part of its last step. `no_value` for any other node.
  ValueId with_bias(ValueId id) {
    const GraphNode& node = original_[id];
    for (std::size_t side = 0; node.is("add") && side < 2; ++side) {
      const ValueId product = node.inputs[side];
      const ValueId bias = node.inputs[1 - side];
      if (!original_[product].is("matmul") || uses_[product] != 1 || original_[bias].op != "const" ||
          !graph_[rebuilder_[product]].is("rescale_each")) {
        continue;
      }
      std::vector<ValueId> operands = graph_[rebuilder_[product]].inputs;
      operands.back() = rebuilder_[bias];
      return graph_.add({.op = "rescale_each", .inputs = std::move(operands), .name = node.name});
    }
    return no_value;
  }

  Rebuilder& rebuilder_;
  const Graph& original_;
  Graph& graph_;
  std::vector<std::uint32_t> uses_;
  std::map<std::pair<ValueId, std::size_t>, std::vector<ValueId>> matrices_;
  std::map<ValueId, Rows> rows_;
};

}  // namespace dynamic_rewrite

std::vector<quant::Report::Layer> rewrite_dynamically(Rebuilder& rebuilder, const Graph& graph) {
  dynamic_rewrite::Rewriter rewriter(rebuilder, graph);
  std::vector<quant::Report::Layer> layers;
  for (ValueId id = 0; id < graph.size(); ++id) {
    auto [is_quantized, remark] = rewriter.rewrite(id);
    if (is_float_layer(graph[id]))
      layers.push_back({id, graph[id].op, graph[id].name, is_quantized, std::move(remark)});
  }
  for (const Port& output : graph.outputs()) {
    rebuilder.graph.add_output(output.name, rebuilder[output.value], output.is_unsigned);
  }
  return layers;
}

}  // namespace weft::detail
