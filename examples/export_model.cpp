// Traces ResNet-18 or MiniLM into a folder: model.json with its weights, a sample in input.npz, and in expected.npz
// what the same function gives as expressions. Then try: weft run model.json --input input.npz --output output.npz

#include <CLI/CLI.hpp>
#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>
#include <weft/graph.hpp>
#include <weft/io/npz.hpp>

#include "minilm.hpp"
#include "resnet18.hpp"

namespace {

void save(const std::filesystem::path& folder, const weft::Graph& graph, const std::vector<weft::NamedTensor>& sample,
          const weft::Tensor<float, 2>& expected) {
  std::filesystem::create_directories(folder);
  weft::save_json(folder / "model.json", graph);
  weft::save_npz(folder / "input.npz", sample);
  weft::save_npz(folder / "expected.npz", {{graph.outputs()[0].name, expected}});
}

void export_resnet18(const ResNet18& model, const std::filesystem::path& folder) {
  const auto graph = weft::trace(model, weft::input<float, 4>("images", {weft::dyn, 3, weft::dyn, weft::dyn}));
  const auto images = weft::randn({2, 3, 224, 224});
  save(folder, graph, {{"images", images}}, model(images));
}

void export_minilm(const MiniLM& model, const std::filesystem::path& folder) {
  // "hello, world!" and a padded "hello".
  const weft::Tensor<weft::Index, 2> ids = {{101, 7592, 1010, 2088, 999, 102}, {101, 7592, 102, 0, 0, 0}};
  const weft::Tensor<weft::Index, 2> mask = {{1, 1, 1, 1, 1, 1}, {1, 1, 1, 0, 0, 0}};
  // The model computes with its inputs' extents, so the graph has fixed ones.
  const auto graph = weft::trace(model, weft::input<weft::Index, 2>("ids", ids.shape()),
                                 weft::input<weft::Index, 2>("mask", mask.shape()));
  save(folder, graph, {{"ids", ids}, {"mask", mask}}, model(ids, mask));
}

}  // namespace

int main(int argc, char** argv) {
  std::string model, weights, folder;
  CLI::App app("Saves an example model as a graph, with a sample input and its expected result");
  app.add_option("model", model, "Which model")->required()->check(CLI::IsMember({"resnet18", "minilm"}));
  app.add_option("--weights", weights, "The model's safetensors file")->required()->check(CLI::ExistingFile);
  app.add_option("--output", folder, "The folder to write")->required();
  CLI11_PARSE(app, argc, argv);
  try {
    if (model == "resnet18") {
      export_resnet18(ResNet18(weft::load_safetensors(weights)), folder);
    } else {
      export_minilm(MiniLM(weft::load_safetensors(weights)), folder);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
