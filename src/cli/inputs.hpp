#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common.hpp"
#include "weft/graph/executor.hpp"
#include "weft/io/npy.hpp"
#include "weft/io/npz.hpp"
#include "weft/io/safetensors.hpp"

namespace weft::cli {

inline CLI::Option* add_input_option(CLI::App& verb, std::vector<std::string>& inputs,
                                     const std::string& more_help = {}) {
  const std::string help =
      "An npz or safetensors file of arrays by name; NAME=FILE.npy; or FILE.npy for a model with one input. "
      "It can be repeated.";
  return verb.add_option("-i,--input", inputs, help + more_help)->allow_extra_args(false)->type_name("FILE");
}

inline std::string describe_inputs(const Graph& graph) {
  std::string text;
  for (const Port& input : graph.inputs()) {
    text += (text.empty() ? "" : ", ") + detail::in_quotes(input.name) + " " + to_string(graph.type_of(input));
  }
  return "the model takes " + (text.empty() ? "no input" : text);
}

inline bool has_input(const Graph& graph, std::string_view name) {
  return std::any_of(graph.inputs().begin(), graph.inputs().end(), [&](const Port& port) { return port.name == name; });
}

/// The arrays that `--input` names: exactly one for each input of a graph.
class Inputs {
 public:
  Inputs(std::string_view verb, const Graph& graph, const std::vector<std::string>& arguments,
         std::string_view option = "--input");
  Inputs(const Inputs&) = delete;
  Inputs& operator=(const Inputs&) = delete;

  const AnyConstant& at(const std::string& name) const { return arrays_.at(name); }

  std::vector<NamedInput> named;
  std::vector<fs::path> files;

 private:
  void read(const Graph& graph, const std::string& argument);
  void add(const std::string& name, const detail::AnyElements& elements);

  std::string_view verb_, option_;
  std::map<std::string, AnyConstant> arrays_;
};

inline Inputs::Inputs(std::string_view verb, const Graph& graph, const std::vector<std::string>& arguments,
                      std::string_view option)
    : verb_(verb), option_(option) {
  for (const std::string& argument : arguments) read(graph, argument);
  for (const auto& [name, array] : arrays_) {
    if (!has_input(graph, name)) detail::fail(verb, detail::in_quotes(name), " is no input: ", describe_inputs(graph));
    named.emplace_back(name, array);
  }
  for (const Port& input : graph.inputs()) {
    if (arrays_.contains(input.name)) continue;
    detail::fail(verb, option, " gives no ", detail::in_quotes(input.name), ": ", describe_inputs(graph));
  }
}

inline void Inputs::read(const Graph& graph, const std::string& argument) {
  // Names and paths may both hold "=".
  std::error_code missing;
  std::size_t split = fs::exists(argument, missing) ? std::string::npos : argument.find('=');
  for (std::size_t at = split; at != std::string::npos; at = argument.find('=', at + 1)) {
    if (has_input(graph, argument.substr(0, at))) split = at;
  }
  const fs::path path = files.emplace_back(argument.substr(split + 1));
  if (split != std::string::npos) return add(argument.substr(0, split), load_npy(path).elements());

  if (first_bytes(path, detail::npy_magic.size()) == detail::npy_magic) {
    if (graph.inputs().size() != 1)
      detail::fail(verb_, "write ", option_, " NAME=", argument, ": ", describe_inputs(graph));
    add(graph.inputs()[0].name, load_npy(path).elements());
  } else if (extension_of(path) == ".safetensors") {
    const Safetensors file = load_safetensors(path);
    for (const auto& [name, reason] : file.unsupported()) file.at(name);
    for (const auto& [name, array] : file) add(name, array.elements());
  } else {
    const Npz file = load_npz(path);
    // An array that the model does not take is refused by its name, without being unpacked.
    for (const std::string& name : file.names())
      add(name, (has_input(graph, name) ? file.at(name) : AnyTensor()).elements());
  }
}

inline void Inputs::add(const std::string& name, const detail::AnyElements& elements) {
  if (!arrays_.emplace(name, AnyConstant(elements)).second) {
    detail::fail(verb_, option_, " gives ", detail::in_quotes(name), " twice");
  }
}

}  // namespace weft::cli
