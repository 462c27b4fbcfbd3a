#pragma once

#include <span>
#include <vector>

#include "weft/quant/calibration.hpp"
#include "weft/quant/report.hpp"
#include "weft/quant/solution.hpp"

namespace weft {
namespace quant {

struct Options {
  Method method = Method::histogram;
  Configuration configuration = {};
  Progress progress = {};
  /// If not null, this is filled in. Its errors are measured on the first few batches.
  Report* report = nullptr;
};

struct DynamicOptions {
  /// Only for the errors in the report.
  std::span<const Batch> samples = {};
  Report* report = nullptr;
};

/// The float graph that is quantized: batch norms and constants folded, and spelled-out operators recognised.
Graph prepare(Graph graph);

}  // namespace quant

/// An integer graph with the same inputs and outputs, whose activations have the ranges that the batches show.
Graph quantize(const Graph& graph, const std::vector<quant::Batch>& calibration_batches,
               const quant::Options& options = {});

/// The same for a graph with one input.
template <detail::HasElements Samples>
Graph quantize(const Graph& graph, const std::vector<Samples>& calibration_batches,
               const quant::Options& options = {}) {
  if (graph.inputs().size() != 1) detail::fail("quantize", "the graph has several inputs; give each batch by name");
  std::vector<quant::Batch> named;
  named.reserve(calibration_batches.size());
  for (const Samples& batch : calibration_batches) named.push_back({{graph.inputs()[0].name, batch}});
  return weft::quantize(graph, named, options);
}

/// Stores the weights of matmuls and embeddings as int8, and finds the activations' scales when it runs. It needs no
/// samples, and suits transformers.
Graph quantize_dynamic(const Graph& graph, const quant::DynamicOptions& options = {});

}  // namespace weft
