#pragma once

#include <iostream>
#include <memory>
#include <string>
#include <string_view>

#include "common.hpp"
#include "weft/graph/print.hpp"
#include "weft/io/atomic_file.hpp"

namespace weft::cli {

inline void add_draw(CLI::App& app) {
  struct Arguments {
    std::string model, output;
  };
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& verb = *app.add_subcommand("draw", "Write a model in Graphviz's DOT language");
  verb.footer("Example: weft draw model.onnx | dot -Tsvg > model.svg");
  add_model_option(verb, arguments->model)->required();
  verb.add_option("-o,--output", arguments->output, "The DOT file (default: the standard output)")->type_name("FILE");
  verb.callback([arguments] {
    ModelGuard("draw", arguments->model).check(arguments->output);
    const std::string dot = to_dot(load_model(arguments->model));
    if (arguments->output.empty()) {
      std::cout << dot;
      return;
    }
    const std::string_view parts[] = {dot};
    detail::write_atomically(detail::file_context("draw", arguments->output), arguments->output, parts);
  });
}

}  // namespace weft::cli
