#pragma once

#include <algorithm>
#include <string>

#include "weft/graph/evaluate.hpp"
#include "weft/quant/bias_correction.hpp"
#include "weft/quant/calibration.hpp"

namespace weft::quant {

void check_samples(const Graph& graph, std::span<const Batch> batches) {
  if (batches.empty()) detail::fail("quantize", "there are no samples to calibrate with");
  std::vector<Statistics> seen(graph.inputs().size());
  for (std::size_t number = 0; number < batches.size(); ++number) {
    const std::vector<AnyConstant> inputs = inputs_from(graph, batches, number);
    for (std::size_t place = 0; place < inputs.size(); ++place) {
      if (seen[place].moments.count == 0) seen[place].add(inputs[place]);
    }
  }
  for (std::size_t place = 0; place < seen.size(); ++place) {
    if (seen[place].moments.count == 0 && seen[place].moments.non_finite > 0) {
      detail::fail("quantize", "the samples of input '", graph.inputs()[place].name, "' hold no finite number");
    }
  }
  const auto is_empty = [](const Statistics& input) { return input.moments.count == 0; };
  if (!seen.empty() && std::ranges::all_of(seen, is_empty)) detail::fail("quantize", "the samples are empty");
}

std::vector<AnyConstant> inputs_from(const Graph& graph, std::span<const Batch> batches, std::size_t number) {
  const std::string where = "quantize: batch " + std::to_string(number);
  const Batch& batch = batches[number];
  std::vector<AnyConstant> inputs;
  for (const Port& port : graph.inputs()) {
    const auto given = batch.find(port.name);
    if (given == batch.end()) detail::fail(where, "input '", port.name, "' ", graph.type_of(port), " is missing");
    check_input(where, graph, port, {given->second.dtype(), given->second.shape()});
    inputs.push_back(given->second);
  }
  for (const auto& entry : batch) {
    const auto is_named = [&](const Port& port) { return port.name == entry.first; };
    if (std::ranges::none_of(graph.inputs(), is_named)) detail::fail(where, "there is no input '", entry.first, "'");
  }
  return inputs;
}

Calibration calibrate(const Graph& graph, std::span<const Batch> batches, const Configuration& configuration,
                      Method method, const Progress& progress) {
  check_samples(graph, batches);
  std::vector<bool> is_needed(graph.size());
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (!configuration.needs_statistics.contains(graph[id].op)) continue;
    is_needed[id] = true;
    for (const ValueId operand : graph[id].operands()) is_needed[operand] = true;
  }

  Calibration calibration = {std::vector<Statistics>(graph.size()), method};
  for (const GraphNode& node : graph.nodes()) {
    const std::optional<std::size_t> axis = detail::summed_axis(graph, node);
    if (axis && configuration.correct_biases) calibration.values[node.inputs[0]].axis = axis;
  }
  for (std::size_t number = 0; number < batches.size(); ++number) {
    evaluate(graph, inputs_from(graph, batches, number), [&](ValueId id, const AnyConstant& value) {
      const bool is_constant = graph[id].op == "const";
      if (!is_needed[id] || !is_floating(value.dtype()) || (is_constant && number > 0)) return;
      calibration.values[id].add(value, method == Method::histogram && !is_constant);
    });
    if (progress) progress(number + 1, batches.size());
  }
  return calibration;
}

}  // namespace weft::quant
