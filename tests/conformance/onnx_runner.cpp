// Runs ONNX models for tools/weft_dev/conformance_onnx.py. Each request is three lines: the paths of a model, of an npz
// file of its inputs and of one for its outputs. Each answer is one line. Arrays are named by their places. NumPy has
// no bfloat16, so that travels as uint16, and an output's name ends in its true type.

#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "weft/graph/executor.hpp"
#include "weft/io/npz.hpp"
#include "weft/onnx/load.hpp"

namespace {

constexpr unsigned seconds_for_a_case = 60;

weft::AnyTensor retyped(const weft::AnyTensor& x, weft::DType from, weft::DType to) {
  weft::detail::AnyElements elements = x.elements();
  if (elements.type == from) elements.type = to;
  return weft::AnyTensor(elements);
}

void run(const weft::Graph& graph, const std::string& from, const std::string& to) {
  const auto arrays = weft::load_npz(from);
  std::vector<weft::NamedInput> inputs;
  for (const weft::Port& port : graph.inputs()) {
    const weft::AnyTensor& array = arrays.at(std::to_string(inputs.size()));
    inputs.emplace_back(port.name, retyped(array, weft::DType::uint16, graph.type_of(port).type));
  }
  std::map<std::string, weft::AnyTensor> results;
  for (const auto& [name, value] : weft::Executor(graph)(inputs)) {
    const std::string key = std::to_string(results.size()) + " " + std::string(to_string(value.dtype()));
    results.emplace(key, retyped(value, weft::DType::bfloat16, weft::DType::uint16));
  }
  weft::save_npz(to, results);
}

std::string answer(const std::string& model, const std::string& from, const std::string& to) {
  std::string stage = "refused ";
  try {
    const weft::Graph graph = weft::load_onnx(model);
    stage = "failed ";
    run(graph, from, to);
    return "ran";
  } catch (const weft::Error& error) {
    return stage + error.what();
  }
}

}  // namespace

int main() {
  for (std::string model, from, to; getline(std::cin, model) && getline(std::cin, from) && getline(std::cin, to);) {
    alarm(seconds_for_a_case);
    std::string line = answer(model, from, to);
    alarm(0);
    std::replace(line.begin(), line.end(), '\n', ' ');
    std::cout << line << '\n' << std::flush;
  }
}
