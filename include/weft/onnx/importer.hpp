#pragma once

#include "weft/graph/graph.hpp"
#include "weft/onnx/findings.hpp"
#include "weft/onnx/model.hpp"
#include "weft/onnx/tensors.hpp"

namespace weft::detail::onnx {

struct Imported {
  /// Whole only if there are no findings. It still has nodes that nothing needs.
  Graph graph;
  Findings findings;
};

/// Lowers every node of a model that has passed `check_nesting` and `sort_nodes`, inlining functions and branches.
Imported import_model(const ModelMessage& model, TensorStore& store);

}  // namespace weft::detail::onnx
