// Prints the five most likely ImageNet labels of a photo, by ResNet-18.

#include <CLI/CLI.hpp>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <weft/io/npy.hpp>
#include <weft/io/safetensors.hpp>
#include <weft/weft.hpp>

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_FAILURE_USERMSG
#include "photo.hpp"
#include "resnet18.hpp"

namespace {

struct Arguments {
  std::string photo, weights, labels, save_input, save_logits;
  int orientation = 1;
};

nlohmann::json load_labels(const std::string& path) {
  const auto config = nlohmann::json::parse(std::ifstream(path), nullptr, false);
  if (!config.contains("id2label")) throw std::runtime_error(path + " is not a JSON file with an id2label table");
  return config["id2label"];
}

double milliseconds(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

void classify(const Arguments& arguments) {
  const auto labels = load_labels(arguments.labels);
  const auto input = prepare_photo(load_photo(arguments.photo, arguments.orientation));
  const ResNet18 model(weft::load_safetensors(arguments.weights));

  weft::Tensor<float, 2> logits;
  const auto run = [&] { logits = model(input); };
  const double first = milliseconds(run);
  double best = first;
  for (int repeat = 0; repeat < 10; ++repeat) best = std::min(best, milliseconds(run));

  auto chances = weft::eval(weft::softmax(logits(0)));
  for (int place = 0; place < 5; ++place) {
    const weft::Index top = weft::argmax(chances).item();
    const std::string number = std::to_string(top);
    std::printf("%5.1f%%  %s\n", 100.0 * chances(top), labels.value(number, "class " + number).c_str());
    chances(top) = -1;
  }
  std::printf("%.1f ms a photo (%s, threads: %d); %.0f ms for the first, which packs the weights\n", best,
              weft::instruction_set, weft::thread_count(), first);

  if (!arguments.save_input.empty()) weft::save_npy(arguments.save_input, input);
  if (!arguments.save_logits.empty()) weft::save_npy(arguments.save_logits, logits);
}

}  // namespace

int main(int argc, char** argv) {
  Arguments arguments;
  CLI::App app("Classifies a photo with ResNet-18");
  app.add_option("photo", arguments.photo, "A JPEG or PNG file")->required()->check(CLI::ExistingFile);
  app.add_option("--weights", arguments.weights, "The model's safetensors file")->required()->check(CLI::ExistingFile);
  app.add_option("--labels", arguments.labels, "A JSON file with id2label")->required()->check(CLI::ExistingFile);
  app.add_option("--orientation", arguments.orientation, "The photo's EXIF orientation")->check(CLI::Range(1, 8));
  app.add_option("--save-input", arguments.save_input, "Writes the network's input as npy");
  app.add_option("--save-logits", arguments.save_logits, "Writes the network's output as npy");
  CLI11_PARSE(app, argc, argv);
  try {
    classify(arguments);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
