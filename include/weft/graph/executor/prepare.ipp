#pragma once

#include <utility>

#include "weft/graph/executor/bfloat16_products.hpp"
#include "weft/graph/executor/lowering.hpp"
#include "weft/graph/executor/prepare.hpp"
#include "weft/graph/executor/specialize.hpp"
#include "weft/graph/operation.hpp"
#include "weft/graph/passes.hpp"
#include "weft/graph/passes/recognize.hpp"

namespace weft::detail {
namespace preparation {

/// Casts the weights of kernels that do not take their type, such as float16, here and not in each plan.
inline void cast_weights(Graph& graph) {
  std::vector<bool> is_weight(graph.size());
  Rebuilder rebuilder(graph);
  for (ValueId id = 0; id < graph.size(); ++id) {
    const GraphNode& node = graph[id];
    is_weight[id] =
        node.op == "const" || (has_role(node, Role::view) && node.late.empty() && is_weight[node.inputs[0]]);
    if (has_role(node, Role::tiled) && node.is(node.op) && node.inputs.size() > 1 && is_weight[node.inputs[1]]) {
      copy_in_kernel_types(rebuilder, id);
    } else {
      rebuilder.copy(id);
    }
  }
  graph = rebuilder.finish();
}

}  // namespace preparation

Graph prepare_model(Graph graph) {
  passes::remove_dead(graph);
  passes::infer_shapes(graph);
  use_bfloat16_products(graph);
  passes::use_integer_kernels(graph);
  passes::recognize_batch_norm(graph);
  passes::fold_constants(graph, {.keep_views = true});
  passes::fold_batch_norm(graph);
  passes::fold_scale_and_shift(graph);
  passes::remove_duplicates(graph);
  passes::simplify_signs(graph);
  preparation::cast_weights(graph);
  precompute(graph);
  return graph;
}

Plan plan_for_inputs(const Graph& prepared, std::span<const Array* const> inputs, const Plan* earlier) {
  Graph graph = specialize(prepared, inputs);
  while (expand_composites(graph)) precompute(graph);
  passes::remove_duplicates(graph);
  passes::recognize_fused(graph);
  passes::reduce_transposes(graph);
  use_kernel_types(graph);
  precompute(graph);
  return make_plan(graph, inputs,
                   MadeConstants(prepared, earlier != nullptr ? earlier->constants : std::span<const AnyConstant>()));
}

}  // namespace weft::detail
