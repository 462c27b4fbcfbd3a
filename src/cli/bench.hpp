#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "common.hpp"
#include "inputs.hpp"
#include "weft/core/parallel.hpp"
#include "weft/io/text.hpp"

namespace weft::cli {

struct BenchArguments {
  std::string model;
  std::vector<std::string> inputs;
  double seconds = 1;
  std::size_t runs = 0;
  bool json = false, profile = false;
};

struct Timings {
  double load = 0, first_run = 0;
  std::vector<double> runs;  ///< sorted
  std::size_t arena_bytes = 0;
  std::vector<StepProfile> steps;

  double median() const { return (runs[(runs.size() - 1) / 2] + runs[runs.size() / 2]) / 2; }
};

inline constexpr std::size_t most_runs = 1'000'000;

template <class Work>
double microseconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

inline Timings measure(const BenchArguments& arguments) {
  Timings timings;
  std::optional<Executor> executor;
  timings.load = microseconds([&] { executor.emplace(load_model(arguments.model)); });
  const Inputs inputs("bench", executor->graph(), arguments.inputs);
  Outputs outputs({});
  timings.first_run = microseconds([&] { outputs = (*executor)(inputs.named); });

  std::vector<NamedDestination> destinations;
  for (auto& [name, value] : outputs) destinations.emplace_back(name, value);
  const auto run = [&] { (*executor)(inputs.named, destinations); };
  run();
  const std::size_t least = arguments.runs > 0 ? arguments.runs : 2;
  double left = arguments.runs > 0 ? 0 : arguments.seconds * 1e6;
  while (timings.runs.size() < least || (left > 0 && timings.runs.size() < most_runs)) {
    left -= timings.runs.emplace_back(microseconds(run));
  }
  std::sort(timings.runs.begin(), timings.runs.end());

  timings.arena_bytes = executor->arena_bytes(inputs.named);
  const int profiled_runs = static_cast<int>(std::min<std::size_t>(timings.runs.size(), 20));
  if (arguments.profile) timings.steps = executor->profile(inputs.named, profiled_runs);
  return timings;
}

inline void print_as_json(const Timings& timings, bool with_profile) {
  nlohmann::json report = {{"min_us", timings.runs.front()},
                           {"median_us", timings.median()},
                           {"load_us", timings.load},
                           {"first_run_us", timings.first_run},
                           {"runs", timings.runs.size()},
                           {"threads", thread_count()},
                           {"arena_bytes", timings.arena_bytes},
                           {"instruction_set", Executor::instruction_set()}};
  if (with_profile) report["profile"] = nlohmann::json::array();
  for (const StepProfile& step : timings.steps) {
    report["profile"].push_back({{"operators", step.operators},
                                 {"name", step.name},
                                 {"result", to_string(step.result)},
                                 {"min_us", step.microseconds}});
  }
  std::cout << report.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) << '\n';
}

inline void print_as_text(const Timings& timings) {
  double total = 0;
  for (const StepProfile& step : timings.steps) total += step.microseconds;
  for (const StepProfile& step : timings.steps) {
    std::printf("%12.1f us %5.1f%%  %s  %s  %s\n", step.microseconds, total > 0 ? 100 * step.microseconds / total : 0,
                step.operators.c_str(), to_string(step.result).c_str(), detail::printable(step.name).c_str());
  }
  std::printf("min       %12.1f us\nmedian    %12.1f us\nload      %12.1f us\nfirst run %12.1f us\n",
              timings.runs.front(), timings.median(), timings.load, timings.first_run);
  std::printf("%zu runs, %s, threads: %d, arena: %zu bytes\n", timings.runs.size(), Executor::instruction_set(),
              thread_count(), timings.arena_bytes);
}

inline void add_bench(CLI::App& app) {
  const auto arguments = std::make_shared<BenchArguments>();
  CLI::App& verb = *app.add_subcommand("bench", "Time a model");
  verb.footer("Example: weft bench model.onnx --input in.npz --threads 1 --json");
  add_model_option(verb, arguments->model)->required();
  add_input_option(verb, arguments->inputs);
  add_threads_option(verb);
  CLI::Option* seconds = verb.add_option("--seconds", arguments->seconds, "How long to run (default: 1)")
                             ->check(CLI::Range(0.0, 86400.0).description(""))
                             ->type_name("S");
  verb.add_option("--runs", arguments->runs, "How often to run")
      ->check(CLI::Range(std::size_t{1}, most_runs).description(""))
      ->type_name("N")
      ->excludes(seconds);
  verb.add_flag("--json", arguments->json, "Print one JSON object, with min_us, median_us and load_us");
  verb.add_flag("--profile", arguments->profile, "List each step with its nodes and its time");
  verb.callback([arguments] {
    const Timings timings = measure(*arguments);
    arguments->json ? print_as_json(timings, arguments->profile) : print_as_text(timings);
  });
}

}  // namespace weft::cli
