#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "common.hpp"
#include "inputs.hpp"
#include "weft/io/npy.hpp"
#include "weft/io/npz.hpp"
#include "weft/io/safetensors.hpp"

namespace weft::cli {

struct RunArguments {
  std::string model, output;
  std::vector<std::string> inputs;
  bool compress = false;
};

inline void run_once(const RunArguments& arguments, const Executor& executor, ModelGuard& guard,
                     const std::vector<std::string>& given, const fs::path& output) {
  const Inputs inputs("run", executor.graph(), given);
  guard.check(output);
  for (const fs::path& file : inputs.files) check_distinct("run", output, file);
  const std::string format = extension_of(output);
  if (const std::size_t count = executor.graph().outputs().size(); format == ".npy" && count != 1) {
    detail::fail("run", "an npy file holds one array, but the model has ", count, " outputs; write an npz file");
  }

  const Outputs results = executor(inputs.named);
  if (format == ".npy") return save_npy(output, results[std::size_t{0}]);
  std::vector<NamedTensor> arrays;
  for (const auto& [name, value] : results) arrays.emplace_back(name, value);
  if (format == ".safetensors") return save_safetensors(output, std::move(arrays));
  save_npz(output, arrays, {.compressed = arguments.compress});
}

inline void run_folder(const RunArguments& arguments, const Executor& executor, ModelGuard& guard,
                       const fs::path& folder) {
  std::vector<fs::path> samples;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const bool hidden = entry.path().filename().string().starts_with('.');
    if (!hidden && extension_of(entry.path()) == ".npz") samples.push_back(entry.path());
  }
  if (samples.empty()) detail::fail("run", "the folder ", folder.string(), " has no npz file");
  std::sort(samples.begin(), samples.end());
  check_distinct("run", arguments.output, folder);
  fs::create_directories(arguments.output);
  for (const fs::path& sample : samples) {
    detail::explain_failure(
        [&] { run_once(arguments, executor, guard, {sample.string()}, arguments.output / sample.filename()); },
        [&](std::string_view cause) { detail::fail(sample.string(), cause); });
  }
}

inline void add_run(CLI::App& app) {
  const auto arguments = std::make_shared<RunArguments>();
  CLI::App& verb = *app.add_subcommand("run", "Run a model on arrays from files");
  verb.footer("Example: weft run model.onnx --input in.npz --output out.npz");
  add_model_option(verb, arguments->model)->required();
  add_input_option(verb, arguments->inputs, " A folder runs each of its npz files.");
  verb.add_option("-o,--output", arguments->output,
                  "An npz file, unless it ends in .safetensors or .npy. For a folder of inputs, a folder.")
      ->required()
      ->type_name("FILE");
  verb.add_flag("--compress", arguments->compress, "Deflate the arrays of an npz file");
  add_threads_option(verb);
  verb.callback([arguments] {
    const Executor executor(load_model(arguments->model));
    ModelGuard guard("run", arguments->model);
    std::error_code missing;
    if (arguments->inputs.size() == 1 && fs::is_directory(arguments->inputs[0], missing)) {
      return run_folder(*arguments, executor, guard, arguments->inputs[0]);
    }
    run_once(*arguments, executor, guard, arguments->inputs, arguments->output);
  });
}

}  // namespace weft::cli
