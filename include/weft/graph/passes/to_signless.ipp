#pragma once

#include <algorithm>
#include <utility>

#include "weft/graph/operation.hpp"
#include "weft/graph/passes.hpp"
#include "weft/graph/passes/walk.hpp"

namespace weft {
namespace detail::signless_types {

/// Whether the bits of the result are the same however that operand is read.
inline bool ignores_sign(const GraphNode& node, std::size_t position) {
  if (is_among(node.op, "gather take_along_axis embedding")) return position == 0;
  return operation_named(node.op).moves_data ||
         is_among(node.op,
                  "add subtract multiply negate square bitwise_and bitwise_or bitwise_xor bitwise_not left_shift where "
                  "unbound sum prod cumsum matmul conv conv_transpose shape_of");
}

/// Shares the elements, but not their packed forms, which depend on the type.
inline AnyConstant stored_signed(const AnyConstant& constant) {
  return AnyConstant(
      AnyElements(Buffer::keeping(constant), constant.bytes().data(), as_signed(constant.dtype()), constant.shape()));
}

inline ValueId add_signless(Rebuilder& rebuilder, const Graph& original, ValueId id) {
  Graph& graph = rebuilder.graph;
  const GraphNode& old = original[id];
  GraphNode node = rebuilder.mapped(id);
  node.result.type = as_signed(old.result.type);
  if (old.op == "input") return graph.add_input(old.name, node.result, true);
  if (old.op == "const") return graph.add_constant(stored_signed(old.value), old.name);

  bool is_marked = old.attributes.has("unsigned");
  Integers positions = is_marked ? old.attributes.integers("unsigned") : Integers{};
  for (std::size_t position = 0; position < old.inputs.size(); ++position) {
    if (!is_unsigned(original.type_of(old.inputs[position]).type)) continue;
    if (position >= old.operands().size()) {
      ValueId& late = node.inputs[position];
      late = graph.add("cast", {late}, {{"to", DType::int64}, {"unsigned", Integers{0}}});
    } else if (is_marked || !ignores_sign(old, position)) {
      positions.push_back(static_cast<Index>(position));
    }
  }
  // An attribute that names an unsigned result stays where it decides values, as the range to which a float saturates.
  if (is_unsigned(old.result.type) && (old.attributes.has("to") || old.attributes.has("type"))) {
    if (old.op == "cast" && !is_floating(original.type_of(old.inputs[0]).type)) {
      node.attributes.set("to", node.result.type);
    } else {
      is_marked = true;
    }
  }
  if (old.op == "cast" && graph.type_of(node.inputs[0]).type == node.result.type) return node.inputs[0];
  std::sort(positions.begin(), positions.end());
  if (is_marked || !positions.empty()) node.attributes.set("unsigned", std::move(positions));
  return graph.add(std::move(node));
}

}  // namespace detail::signless_types

bool passes::to_signless(Graph& graph) {
  using namespace detail::graph_passes;
  const auto has_unsigned_type = [&](ValueId id) { return is_unsigned(graph.type_of(id).type); };
  if (!any_needed(graph, has_unsigned_type)) return false;

  Rebuilder rebuilder(graph);
  for_each_needed("to_signless", graph, [&](ValueId id) {
    const std::vector<ValueId>& inputs = graph[id].inputs;
    if (has_unsigned_type(id) || std::any_of(inputs.begin(), inputs.end(), has_unsigned_type)) {
      rebuilder.replace(id, detail::signless_types::add_signless(rebuilder, graph, id));
    } else {
      rebuilder.copy(id);
    }
  });
  for (const Port& output : graph.outputs()) {
    rebuilder.graph.add_output(output.name, rebuilder[output.value], is_unsigned(graph.type_of(output).type));
  }
  graph = rebuilder.finish();
  return true;
}

}  // namespace weft
