#pragma once

#include <utility>

#include "weft/graph/passes.hpp"
#include "weft/graph/passes/constants.hpp"
#include "weft/graph/passes/walk.hpp"

namespace weft {

// Tracing and import already give scalars, literals and initializers as "const", which leaves fills and ranges.
bool passes::normalize_constants(Graph& graph, Index most_elements) {
  using namespace detail::graph_passes;
  return Editor::walk("normalize_constants", graph, [&](Editor& editor, ValueId /*old*/, ValueId id) {
    const GraphNode& node = editor.graph()[id];
    const bool generates = (node.op == "fill" || node.op == "arange") && has_only_constant_inputs(editor.graph(), node);
    if (!generates || node.result.shape.product() > most_elements) return id;
    AnyConstant value = evaluate_on_constants(editor.graph(), node);
    return editor.edit().add_constant(std::move(value), node.name);
  });
}

}  // namespace weft
