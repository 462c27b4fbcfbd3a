#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "weft/graph/evaluate.hpp"
#include "weft/graph/passes.hpp"
#include "weft/graph/passes/constants.hpp"
#include "weft/graph/passes/recognize.hpp"
#include "weft/graph/passes/walk.hpp"
#include "weft/quant/quantize.hpp"
#include "weft/quant/rewrite.hpp"

namespace weft {
namespace detail::quantizing {

using quant::Batch;
using quant::Report;

class ErrorSum {
 public:
  void add(const AnyConstant& exact, const AnyConstant& rounded) {
    const Reals expected = reals_of(exact);
    const Reals found = reals_of(rounded);
    for (std::size_t at = 0; at < std::min(expected.size(), found.size()); ++at) {
      if (!std::isfinite(expected[at])) continue;
      differences_ += (found[at] - expected[at]) * (found[at] - expected[at]);
      values_ += expected[at] * expected[at];
    }
  }
  double relative() const { return differences_ == 0 ? 0 : std::sqrt(differences_ / values_); }

 private:
  double differences_ = 0, values_ = 0;
};

inline std::size_t constant_bytes(const Graph& graph) {
  std::size_t bytes = 0;
  for (const GraphNode& node : graph.nodes()) bytes += node.value.bytes().size();
  return bytes;
}

/// `rebuilder` holds the quantized graph in which each layer still has a float result.
inline void measure_errors(Report& report, const Graph& original, const Rebuilder& rebuilder,
                           std::span<const Batch> batches) {
  constexpr std::size_t most_batches = 8;
  std::vector<std::size_t> in_original(original.size(), SIZE_MAX);
  std::vector<std::size_t> in_quantized(rebuilder.graph.size(), SIZE_MAX);
  for (std::size_t layer = 0; layer < report.layers.size(); ++layer) {
    const ValueId node = report.layers[layer].node;
    in_original[node] = in_quantized[rebuilder[node]] = layer;
  }
  std::vector<ErrorSum> layers(report.layers.size());
  std::vector<ErrorSum> outputs(original.outputs().size());
  for (std::size_t number = 0; number < std::min(batches.size(), most_batches); ++number) {
    const std::vector<AnyConstant> inputs = quant::inputs_from(original, batches, number);
    std::vector<AnyConstant> exact(layers.size());
    const auto expected = evaluate(original, inputs, [&](ValueId id, const AnyConstant& value) {
      if (in_original[id] != SIZE_MAX) exact[in_original[id]] = value;
    });
    const auto found = evaluate(rebuilder.graph, inputs, [&](ValueId id, const AnyConstant& value) {
      if (in_quantized[id] != SIZE_MAX) layers[in_quantized[id]].add(exact[in_quantized[id]], value);
    });
    for (std::size_t place = 0; place < outputs.size(); ++place) outputs[place].add(expected[place], found[place]);
  }
  for (std::size_t layer = 0; layer < layers.size(); ++layer) report.layers[layer].error = layers[layer].relative();
  for (std::size_t place = 0; place < outputs.size(); ++place) {
    report.outputs.push_back({original.outputs()[place].name, outputs[place].relative()});
  }
}

/// A bias that ends up being added to floats is no smaller as int32.
inline void fold_stored_biases(Graph& graph) {
  using namespace graph_passes;
  Editor::walk("quantize", graph, [](Editor& editor, ValueId /*old*/, ValueId id) {
    const Graph& edited = editor.graph();
    const GraphNode& node = edited[id];
    if (!node.is("dequantize") || edited.type_of(node.inputs[0]).type != DType::int32 ||
        !has_only_constant_inputs(edited, node)) {
      return id;
    }
    const AnyConstant bias = evaluate_on_constants(edited, node);
    return editor.edit().add_constant(bias);
  });
}

inline Graph finish(const Graph& prepared, Rebuilder& rebuilder, std::vector<Report::Layer> layers,
                    std::span<const Batch> batches, Report* wanted) {
  Report report = {std::move(layers), {}};
  if (wanted != nullptr && !batches.empty()) measure_errors(report, prepared, rebuilder, batches);
  Graph graph = rebuilder.finish();
  passes::use_integer_kernels(graph);
  fold_stored_biases(graph);
  passes::remove_duplicates(graph);
  report.bytes_before = constant_bytes(prepared);
  report.bytes_after = constant_bytes(graph);
  if (wanted != nullptr) *wanted = std::move(report);
  return graph;
}

}  // namespace detail::quantizing

Graph quant::prepare(Graph graph) {
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == "integer_matmul" || graph[id].op == "integer_conv" || graph[id].op == "dequantize") {
      detail::fail("quantize", "the model is quantized already, as ", describe(graph, id), " shows");
    }
  }
  passes::optimize(graph);
  if (passes::recognize_fused(graph)) passes::optimize(graph);
  return graph;
}

Graph quantize(const Graph& graph, const std::vector<quant::Batch>& calibration_batches,
               const quant::Options& options) {
  const Graph prepared = quant::prepare(graph);
  const quant::Calibration calibration =
      quant::calibrate(prepared, calibration_batches, options.configuration, options.method, options.progress);
  Rebuilder rebuilder(prepared);
  auto layers =
      detail::rewrite_statically(rebuilder, prepared, quant::solve(prepared, calibration, options.configuration));
  return detail::quantizing::finish(prepared, rebuilder, std::move(layers), calibration_batches, options.report);
}

Graph quantize_dynamic(const Graph& graph, const quant::DynamicOptions& options) {
  const Graph prepared = quant::prepare(graph);
  if (!options.samples.empty()) quant::check_samples(prepared, options.samples);
  Rebuilder rebuilder(prepared);
  auto layers = detail::rewrite_dynamically(rebuilder, prepared);
  return detail::quantizing::finish(prepared, rebuilder, std::move(layers), options.samples, options.report);
}

}  // namespace weft
