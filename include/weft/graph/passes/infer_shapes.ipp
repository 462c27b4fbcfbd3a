#pragma once

#include <algorithm>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include "weft/graph/evaluate.hpp"
#include "weft/graph/operation.hpp"
#include "weft/graph/passes.hpp"
#include "weft/graph/passes/constants.hpp"
#include "weft/graph/passes/walk.hpp"

// `Graph::add` infers each result from its operands' types. What remains is to follow the shapes that a graph computes
// as values, entry by entry, into the late attributes that they decide.

namespace weft {
namespace detail::shape_inference {

using graph_passes::Editor;

/// Stands for an entry that is known only at run time.
inline constexpr Index unknown = INT64_MIN;

/// A larger result is data that was computed from a shape, and not a shape.
inline constexpr Index most_entries = 64;
/// A larger step on the way to a late attribute is left to the run, whatever memory it needs.
inline constexpr Index most_evaluated = Index{1} << 16;

class Inference {
 public:
  explicit Inference(const Graph& original) : decides_(nodes_that_decide_attributes(original)) {}

  ValueId step(Editor& editor, ValueId old, ValueId id) {
    const Graph& graph = editor.graph();
    const GraphNode& node = graph[id];
    if (node.op == "input" || node.op == "const" || !graph_passes::can_run_early(graph, node)) return id;
    if (node.op == "shape_of") {
      const Dims& shape = graph.type_of(node.inputs[0]).shape;
      Integers extents(shape.begin(), shape.end());
      std::replace(extents.begin(), extents.end(), dyn, unknown);
      return with_entries(editor, id, AnyConstant(copied_elements(extents.data(), DType::int64, {shape.size()})));
    }
    if (!node.late.empty()) return with_known_extents(editor, id);
    if (node.is("require")) return node.inputs[0];  // its condition is settled, and holds

    const bool on_shapes =
        node.result.is_static() && node.result.shape.product() <= most_entries &&
        std::any_of(node.inputs.begin(), node.inputs.end(), [&](ValueId input) { return shapes_.contains(input); });
    if (!on_shapes && (!decides_[old] || node.result.shape.product() > most_evaluated)) return id;
    if (graph_passes::has_only_constant_inputs(graph, node)) {
      return as_constant(editor, id, graph_passes::evaluate_on_constants(graph, node));
    }
    return on_shapes ? with_moved_entries(editor, id) : id;
  }

 private:
  ValueId as_constant(Editor& editor, ValueId id, const AnyConstant& value) {
    const ValueId constant = editor.edit().add_constant(value, editor.graph()[id].name);
    shapes_[constant] = value;
    return constant;
  }

  ValueId with_entries(Editor& editor, ValueId id, const AnyConstant& entries) {
    const DType type = editor.graph().type_of(id).type;
    const Integers numbers = integers_of(entries);
    if (std::find(numbers.begin(), numbers.end(), unknown) == numbers.end()) {
      return as_constant(editor, id, graph_passes::converted(entries, type));
    }
    shapes_[id] = entries;
    return id;
  }

  /// Unknown entries go through a slice, gather or concat like any others. They cannot serve as indices.
  ValueId with_moved_entries(Editor& editor, ValueId id) {
    const Graph& graph = editor.graph();
    GraphNode node = graph[id];
    if (!node.is(node.op) || !operation_named(node.op).moves_data) return id;
    std::vector<AnyConstant> operands;
    for (const ValueId input : node.inputs) {
      const auto entries = shapes_.find(input);
      if (graph[input].op == "const") {
        operands.push_back(graph_passes::converted(graph[input].value, DType::int64));
      } else if (entries != shapes_.end() && (operands.empty() || node.op == "concat")) {
        operands.push_back(entries->second);
      } else {
        return id;
      }
    }
    node.result = {};
    return with_entries(editor, id, evaluate_node(node, operands));
  }

  /// A late shape whose entries are known in part gives those extents.
  ValueId with_known_extents(Editor& editor, ValueId id) {
    const GraphNode& node = editor.graph()[id];
    const auto entries = shapes_.find(node.inputs.back());
    if (node.late.back() != "shape" || !has_role(node, Role::view) || entries == shapes_.end()) return id;
    const Integers wanted = integers_of(entries->second);
    if (wanted.size() > node.result.rank()) return id;
    const Index least = node.op == "broadcast" ? 2 : 1;  // less may stand for the operand's own extent
    Dims shape = node.result.shape;
    for (std::size_t place = 0; place < wanted.size(); ++place) {
      if (wanted[place] < least) continue;
      Index& extent = shape[shape.size() - wanted.size() + place];
      if (!may_equal(extent, wanted[place])) {
        fail(node.op, "the result has an extent of ", wanted[place], ", but is declared as ", node.result);
      }
      extent = wanted[place];
    }
    if (shape == node.result.shape) return id;
    GraphNode refined = node;
    refined.result.shape = shape;
    return editor.edit().add(std::move(refined));
  }

  std::vector<bool> decides_;
  /// The values that come from shapes, by their ids in the edited graph.
  std::unordered_map<ValueId, AnyConstant> shapes_;
};

}  // namespace detail::shape_inference

bool passes::infer_shapes(Graph& graph) {
  using detail::graph_passes::Editor;
  detail::shape_inference::Inference inference(graph);
  return Editor::walk("infer_shapes", graph,
                      [&](Editor& editor, ValueId old, ValueId id) { return inference.step(editor, old, id); });
}

}  // namespace weft
