#include <weft/onnx/load.hpp>

#include "loaded_graph.hpp"

void fuzz(std::string_view input) {
  static const std::filesystem::path external_data = written("data", std::string(256, '\1'));
  const std::filesystem::path path = written("input.onnx", input);
  auto graph = unless_refused([&] { return weft::load_onnx(path); });
  if (graph) return use_graph(std::move(*graph));
  unless_refused([&] { return weft::inspect_onnx(path); });
  unless_refused([&] { return weft::onnx_data_files(path); });
}

void mutate(std::string& input, Random& random) { mutate_protobuf(input, random); }
