#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "weft/graph/operation.hpp"
#include "weft/graph/passes.hpp"
#include "weft/graph/passes/constants.hpp"
#include "weft/graph/passes/walk.hpp"
#include "weft/rewrite/rules/sign_rules.hpp"

namespace weft {
namespace detail::sign_simplification {

using graph_passes::Editor;

/// It stops at the first block with both signs, so weights are hardly read.
inline OperandFacts facts_of(const AnyConstant& constant) {
  constexpr Index block = 256;
  const DType type = constant.dtype();
  const auto part = [&](Index first, Index count) {
    const AnyElements& all = constant.elements();
    return AnyConstant(AnyElements(all.buffer, all.data + first * static_cast<Index>(size_of(type)), type, {count}));
  };
  Signs signs = {Sign::never, true};
  for (Index first = 0; first < constant.size(); first += block) {
    for (const double value : reals_of(part(first, lesser(block, constant.size() - first)))) {
      const Signs own = literal_signs<double>(value);
      signs = {signs.sign | own.sign, signs.sign_bit_clear && own.sign_bit_clear};
    }
    if ((signs.sign & Sign::non_zero) == Sign::non_zero) return {within(type, {})};
  }
  if (signs.sign == Sign::never) return {within(type, {})};
  if (!graph_passes::is_splat(constant)) return {within(type, signs)};
  return {within(type, signs), true, is_floating(type) ? 0 : integers_of(part(0, 1))[0]};
}

/// Whether broadcasting with `other` surely leaves `shape` as it is.
inline bool covers(const Dims& shape, const Dims& other) {
  bool covered = other.size() <= shape.size();
  for (std::size_t skip = 0; covered && skip < other.size(); ++skip) {
    covered = other.back(skip) == 1 || (shape.back(skip) != dyn && shape.back(skip) != 1);
  }
  return covered;
}

inline bool has_shape_of_result(const Graph& graph, const GraphNode& node, ValueId operand) {
  const Dims& shape = graph.type_of(operand).shape;
  return shape == node.result.shape && std::all_of(node.inputs.begin(), node.inputs.end(), [&](ValueId other) {
           return other == operand || covers(shape, graph.type_of(other).shape);
         });
}

/// Exact, where `add_scalar` would round a wide mask.
inline ValueId add_integer(Graph& graph, DType type, Index number) {
  return graph.add_constant(graph_passes::converted(AnyConstant(copied_elements(&number, DType::int64, {})), type));
}

class Simplifier {
 public:
  ValueId step(Editor& editor, ValueId id) {
    const Graph& graph = editor.graph();
    const GraphNode& node = graph[id];
    learn_up_to(graph, id);
    if (node.inputs.empty() || !node.is(node.op) || !has_role(node, Role::elementwise)) return id;
    const OperandFacts second = node.inputs.size() > 1 ? facts(graph, node.inputs[1]) : OperandFacts{};
    const Simplification found =
        simplification_of(node.op, graph.type_of(node.inputs[0]).type, facts(graph, node.inputs[0]), second);
    return found.becomes == Becomes::itself ? id : simplified(editor, id, found);
  }

 private:
  void learn_up_to(const Graph& graph, ValueId last) {
    while (facts_.size() <= last) {
      const GraphNode& node = graph[static_cast<ValueId>(facts_.size())];
      facts_.push_back(node.op == "const" ? std::nullopt : std::optional(derived(graph, node)));
    }
  }

  /// A constant is read only once a rule asks for it.
  OperandFacts facts(const Graph& graph, ValueId id) {
    std::optional<OperandFacts>& known = facts_[id];
    if (!known) known = facts_of(graph[id].value);
    return *known;
  }

  OperandFacts derived(const Graph& graph, const GraphNode& node) {
    const DType type = node.result.type;
    const Operation* operation = find_operation(node.op);
    if (operation == nullptr || node.attributes.has("unsigned")) return {within(type, {})};
    if (operation->role == Role::view) return facts(graph, node.inputs[0]);
    if (node.op == "cast") {
      return {within(type, cast_signs(graph.type_of(node.inputs[0]).type, type, facts(graph, node.inputs[0]).signs))};
    }
    if (operation->signs == nullptr || !node.late.empty()) return {within(type, {})};
    operands_.clear();
    for (const ValueId operand : node.inputs) operands_.push_back(facts(graph, operand).signs);
    return {within(type, operation->signs(node.attributes, type, operands_))};
  }

  /// `id` itself if the node's dynamic shape cannot be kept.
  static ValueId simplified(Editor& editor, ValueId id, const Simplification& found) {
    GraphNode node = editor.graph()[id];
    const Dims shape = node.result.shape;
    const bool is_static = node.result.is_static();
    const auto has_shape = [&](ValueId operand) { return has_shape_of_result(editor.graph(), node, operand); };

    if (found.becomes == Becomes::constant) {
      const auto like = std::find_if(node.inputs.begin(), node.inputs.end(), has_shape);
      if (!is_static && like == node.inputs.end()) return id;
      Graph& graph = editor.edit();
      const ValueId value = add_integer(graph, node.result.type, found.number);
      if (is_static) return shape.size() == 0 ? value : graph.add("fill", {value}, {{"shape", shape}});
      const ValueId extents = graph.add("shape_of", {*like});
      return graph.add({.op = "fill", .inputs = {value, extents}, .late = {"shape"}, .result = node.result});
    }
    if (found.becomes == Becomes::binary) {
      node.op = found.name;
      return editor.edit().add(std::move(node));
    }
    ValueId value = node.inputs[found.operand];
    const bool keeps_shape = has_shape(value);
    if (!keeps_shape && !is_static) return id;
    Graph& graph = editor.edit();
    if (found.becomes == Becomes::unary) value = graph.add(found.name, {value});
    if (found.becomes == Becomes::with_constant) {
      value = graph.add(found.name, {value, add_integer(graph, node.result.type, found.number)});
    }
    return keeps_shape ? value : graph.add("broadcast", {value}, {{"shape", shape}});
  }

  /// By id in the edited graph.
  std::vector<std::optional<OperandFacts>> facts_;
  std::vector<Signs> operands_;
};

}  // namespace detail::sign_simplification

bool passes::simplify_signs(Graph& graph) {
  using detail::graph_passes::Editor;
  detail::sign_simplification::Simplifier simplifier;
  return Editor::walk("simplify_signs", graph,
                      [&](Editor& editor, ValueId /*old*/, ValueId id) { return simplifier.step(editor, id); });
}

}  // namespace weft
