#pragma once

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "common.hpp"
#include "weft/graph/json.hpp"
#include "weft/graph/passes.hpp"

namespace weft::cli {

struct OptArguments {
  std::string model, output;
  std::vector<std::string> passes;
  std::vector<passes::Option> options;
  bool list = false;
};

inline std::string with_dashes(std::string_view name) {
  std::string dashed(name);
  std::replace(dashed.begin(), dashed.end(), '_', '-');
  return "--" + dashed;
}

inline void list_passes() {
  for (const passes::PassInfo& pass : passes::all_passes()) {
    std::cout << pass.name << "\n    " << pass.description << '\n';
    for (const passes::OptionInfo& option : pass.options) {
      std::cout << "    " << with_dashes(option.name) << (option.is_flag() ? "" : " VALUE") << "  "
                << option.description;
      if (!option.is_flag() && !option.default_value.empty()) std::cout << " (default: " << option.default_value << ")";
      std::cout << '\n';
    }
  }
}

inline void optimise(OptArguments arguments) {
  if (arguments.model.empty()) throw CLI::RequiredError("MODEL");
  ModelGuard guard("opt", arguments.model);
  is_json(arguments.model) ? guard.check_weights(arguments.output) : guard.check(arguments.output);
  check_json_output("opt", arguments.output);
  if (arguments.passes.empty()) arguments.passes = {"default"};
  Graph graph = load_model(arguments.model);
  const std::vector<passes::PassReport> reports = passes::run(graph, arguments.passes, arguments.options);
  if (!arguments.output.empty()) save_json(arguments.output, graph);
  for (const passes::PassReport& report : reports) {
    std::cout << report.name << ": "
              << (report.changed ? "changed, " + std::to_string(report.nodes_before) + " -> " : "unchanged, ")
              << report.nodes_after << " nodes\n";
  }
  if (arguments.output.empty()) std::cout << "nothing was saved, since there is no --output\n";
}

/// One option of the command for each name that some pass has.
inline void add_pass_options(CLI::App& verb, std::vector<passes::Option>& given) {
  std::set<std::string_view> seen;
  for (const passes::PassInfo& pass : passes::all_passes()) {
    for (const passes::OptionInfo& option : pass.options) {
      if (!seen.insert(option.name).second) continue;
      const std::string name(option.name);
      const std::string spellings = with_dashes(name) + (name.find('_') == std::string::npos ? "" : ",--" + name);
      const std::string help(option.description);
      const auto set = [&given, name](const std::string& value) { given.push_back({name, value}); };
      const auto set_flag = [set](std::int64_t count) { set(count > 0 ? "true" : "false"); };
      (option.is_flag() ? verb.add_flag_function(spellings, set_flag, help)
                        : verb.add_option_function<std::string>(spellings, set, help))
          ->group("OPTIONS OF THE PASSES");
    }
  }
}

inline void add_opt(CLI::App& app) {
  const auto arguments = std::make_shared<OptArguments>();
  CLI::App& verb = *app.add_subcommand("opt", "Run passes on a model and save it as JSON");
  verb.footer("Example: weft opt model.onnx --passes fold_constants,remove_dead --output model.json");
  add_model_option(verb, arguments->model);
  verb.add_option("-p,--passes", arguments->passes, "The passes, in order (default: the default pipeline)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("A,B");
  verb.add_option("-o,--output", arguments->output, "The JSON file; its constants go beside it")->type_name("FILE");
  verb.add_flag("--list", arguments->list, "Describe every pass and its options");
  add_pass_options(verb, arguments->options);
  verb.callback([arguments] { arguments->list ? list_passes() : optimise(*arguments); });
}

}  // namespace weft::cli
