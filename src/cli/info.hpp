#pragma once

#include <cstddef>
#include <iostream>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common.hpp"
#include "weft/graph/print.hpp"
#include "weft/io/text.hpp"

namespace weft::cli {

inline void print_summary(const OnnxSummary& summary) {
  const auto print_ports = [](const char* title, const std::vector<OnnxSummary::Port>& ports) {
    std::cout << title << ":\n";
    for (const auto& [name, type] : ports) std::cout << "  " << detail::printable(name) << "  " << type << '\n';
  };
  print_ports("inputs", summary.inputs);
  print_ports("outputs", summary.outputs);
  std::cout << "operators:\n";
  for (const auto& [name, count] : summary.operators)
    std::cout << "  " << detail::printable(name) << "  " << count << '\n';
  std::cout << (summary.unsupported.empty() ? "unsupported: nothing\n" : "unsupported:\n");
  for (const std::string& line : summary.unsupported) std::cout << "  " << detail::printable(line) << '\n';
}

inline void print_saved_graph(const Graph& graph) {
  OnnxSummary summary;
  for (const Port& port : graph.inputs()) summary.inputs.push_back({port.name, to_string(graph.type_of(port))});
  for (const Port& port : graph.outputs()) summary.outputs.push_back({port.name, to_string(graph.type_of(port))});
  std::set<const std::byte*> constants;
  std::size_t bytes = 0;
  for (const GraphNode& node : graph.nodes()) {
    if (node.op != "const" && node.op != "input") ++summary.operators[node.op];
    if (node.op == "const" && constants.insert(node.value.bytes().data()).second) bytes += node.value.bytes().size();
  }
  print_summary(summary);
  std::cout << "constants: " << constants.size() << ", of " << bytes << " bytes\n";
  for (const auto& [name, value] : graph.target) {
    std::cout << detail::printable("target " + name + ": " + to_string(value)) << '\n';
  }
}

inline void print_info(const std::string& model, bool with_nodes) {
  std::optional<Graph> graph;
  if (is_json(model)) {
    print_saved_graph(graph.emplace(load_json(model)));
  } else {
    const OnnxSummary summary = inspect_onnx(model);
    if (with_nodes && summary.unsupported.empty()) graph = load_onnx(model);
    print_summary(summary);
  }
  if (with_nodes && graph) std::cout << '\n' << *graph;
}

inline void add_info(CLI::App& app) {
  struct Arguments {
    std::string model;
    bool nodes = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& verb =
      *app.add_subcommand("info", "List a model's inputs, outputs and operators, and all that is unsupported");
  add_model_option(verb, arguments->model)->required();
  verb.add_flag("--nodes", arguments->nodes, "Print every node of weft's graph too");
  verb.callback([arguments] { print_info(arguments->model, arguments->nodes); });
}

}  // namespace weft::cli
