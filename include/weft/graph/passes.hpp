#pragma once

#include "weft/graph/graph.hpp"

// Each pass says whether it changed the graph. If it refuses, it throws and the graph stays as it was.

namespace weft::passes {

struct FoldOptions {
  bool aggressive_reduce_constant = false;
  /// Leaves views of large constants, which cost the executor nothing, so that weights are not copied.
  bool keep_views = false;
};

bool infer_shapes(Graph& graph);
bool recognize_batch_norm(Graph& graph);
bool fold_batch_norm(Graph& graph);
bool fold_constants(Graph& graph, const FoldOptions& options = {});
bool reduce_transposes(Graph& graph);
bool simplify_signs(Graph& graph);
bool remove_duplicates(Graph& graph);
bool remove_dead(Graph& graph);

}  // namespace weft::passes
