// json_seeds FROM TO: saves each ONNX model of one folder that loads as a graph in another.

#include <filesystem>
#include <weft/graph/json.hpp>
#include <weft/onnx/load.hpp>

#include "loaded.hpp"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  for (const auto& model : std::filesystem::directory_iterator(argv[1])) {
    const auto graph = unless_refused([&] { return weft::load_onnx(model.path()); });
    if (graph) weft::save_json(argv[2] / model.path().filename().replace_extension("json"), *graph);
  }
}
