#pragma once

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "inputs.hpp"
#include "weft/quant/quantize.hpp"

namespace weft::cli {

struct QuantizeArguments {
  std::string model, output, method = "histogram";
  std::vector<std::string> samples;
  bool dynamic = false;
  quant::ConfigurationOptions configuration;
};

/// An array as batches for one input. It has one axis more than the input, or its first axis is cut into pieces of the
/// input's batch size.
inline std::vector<AnyConstant> split_samples(const std::string& name, const ValueType& input, const AnyConstant& all) {
  Dims shape = all.shape();
  const bool is_stacked = all.rank() == input.rank() + 1;
  const Index rows = is_stacked || input.rank() == 0 || input.shape[0] == dyn ? 1 : input.shape[0];
  if (is_stacked) {
    shape = shape.part(1, shape.size());
  } else if (all.rank() > 0) {
    shape[0] = rows;
  }
  if (all.rank() == 0 || all.dtype() != input.type || !detail::may_equal(shape, input.shape) || rows == 0 ||
      all.shape()[0] % rows != 0) {
    detail::fail("quantize", "the samples of ", detail::in_quotes(name), " are ", ValueType{all.dtype(), all.shape()},
                 ", which is no series of ", input, " along the first axis");
  }
  if (all.size() == 0) detail::fail("quantize", "there are no samples of ", detail::in_quotes(name));
  std::vector<AnyConstant> batches;
  for (detail::AnyElements piece(all.elements().buffer, all.elements().data, all.dtype(), shape);
       std::ssize(batches) < all.shape()[0] / rows; piece.data += piece.byte_count()) {
    batches.emplace_back(piece);
  }
  return batches;
}

inline std::vector<quant::Batch> read_batches(const Graph& graph, const QuantizeArguments& arguments) {
  std::vector<quant::Batch> batches;
  if (arguments.samples.empty()) return batches;
  const Inputs samples("quantize", graph, arguments.samples, "--calibrate");
  for (const fs::path& file : samples.files) check_distinct("quantize", arguments.output, file);
  for (const Port& port : graph.inputs()) {
    const std::vector<AnyConstant> pieces = split_samples(port.name, graph.type_of(port), samples.at(port.name));
    if (!batches.empty() && pieces.size() != batches.size()) {
      detail::fail("quantize", detail::in_quotes(port.name), " has ", pieces.size(), " samples, but ",
                   detail::in_quotes(graph.inputs()[0].name), " has ", batches.size());
    }
    batches.resize(pieces.size());
    for (std::size_t number = 0; number < pieces.size(); ++number) batches[number].emplace(port.name, pieces[number]);
  }
  return batches;
}

inline void show_progress(std::size_t done, std::size_t total) {
  if (isatty(STDERR_FILENO) == 0) return;
  std::cerr << "\rCalibrating: " << done << " of " << total << (done == total ? "\n" : "") << std::flush;
}

inline void quantize_model(const QuantizeArguments& arguments) {
  if (arguments.samples.empty() && !arguments.dynamic) {
    detail::fail("quantize", "give samples with --calibrate, or use --dynamic, which needs none");
  }
  ModelGuard("quantize", arguments.model).check(arguments.output);
  check_json_output("quantize", arguments.output);
  const Graph graph = load_model(arguments.model);
  const std::vector<quant::Batch> batches = read_batches(graph, arguments);
  const quant::Method method = arguments.method == "histogram" ? quant::Method::histogram : quant::Method::min_max;
  quant::Report report;
  save_json(arguments.output,
            arguments.dynamic
                ? quantize_dynamic(graph, {batches, &report})
                : weft::quantize(graph, batches, {method, arguments.configuration, show_progress, &report}));
  std::cout << to_string(report);
}

inline void add_quantize(CLI::App& app) {
  const auto arguments = std::make_shared<QuantizeArguments>();
  CLI::App& verb = *app.add_subcommand("quantize", "Turn a float model into an int8 one, and report the error");
  verb.footer("Example: weft quantize model.onnx --calibrate samples.npz --output small.json");
  add_model_option(verb, arguments->model)->required();
  verb.add_option("-c,--calibrate", arguments->samples,
                  "Samples of each input along the first axis: an npz or safetensors file, or NAME=FILE.npy")
      ->allow_extra_args(false)
      ->type_name("FILE");
  verb.add_option("-o,--output", arguments->output, "The JSON file; its constants go beside it")
      ->required()
      ->type_name("FILE");
  CLI::Option* dynamic = verb.add_flag("--dynamic", arguments->dynamic,
                                       "Find the activations' scales at run time, which suits transformers. Samples "
                                       "then only measure the error");
  verb.add_option("--method", arguments->method, "How ranges are chosen: histogram clips outliers")
      ->check(CLI::IsMember({"histogram", "min-max"}))
      ->capture_default_str()
      ->excludes(dynamic);
  verb.add_flag("--unsigned", arguments->configuration.unsigned_activations, "Store activations as uint8")
      ->excludes(dynamic);
  verb.add_flag("--couple-add", arguments->configuration.couple_add, "Give each sum the type of its operands")
      ->excludes(dynamic);
  add_threads_option(verb);
  verb.callback([arguments] { quantize_model(*arguments); });
}

}  // namespace weft::cli
