#include <fstream>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <vector>

#include "platforms/every_header.hpp"
#include "platforms/network.hpp"
#include "support/random_graph.hpp"

namespace {

using namespace expect;
using support::logits_of;
using support::small_network;

/// `small_network` by its definition, for one image of 8 by 8.
Values plain_logits(const weft::Tensor<float, 4>& image, long double tolerance) {
  const auto filters = small_integers({16, 16, 3, 3}, 1);
  const Values largest = matrix(1, 16, [&](Index /*row*/, Index filter) {
    float most = 0;
    for (Index pixel = 0; pixel < 64; ++pixel) {
      float sum = 0;
      for (Index tap = 0; tap < 16 * 9; ++tap) {
        const Index y = pixel / 8 + tap / 3 % 3 - 1;
        const Index x = pixel % 8 + tap % 3 - 1;
        if (y >= 0 && y < 8 && x >= 0 && x < 8)
          sum += image(0, tap / 9, y, x) * filters(filter, tap / 9, tap / 3 % 3, tap % 3);
      }
      most = sum > most ? sum : most;
    }
    return most;
  });
  Values logits = product(largest, values_of(small_integers({16, 5}, 2)));
  logits.tolerance = tolerance;
  return logits;
}

TEST_CASE("a network runs after it has been saved and loaded") {
  const auto image = small_integers({1, 16, 8, 8}, 3);
  weft::save_json("network.json", small_network());
  CHECK(logits_of(weft::Executor(weft::load_json("network.json")), image) == plain_logits(image, 0.05));
}

TEST_CASE("a quantized network is close to the float one") {
  const std::vector images = {small_integers({1, 16, 8, 8}, 3)};
  const weft::Graph graph = weft::quantize(small_network(), images, {.method = weft::quant::Method::min_max});
  // Each of 16 features of up to 300 is off by about a step of 1/255 of that, times a weight of up to 4.
  CHECK(logits_of(weft::Executor(graph), images[0]) == plain_logits(images[0], 40));
}

TEST_CASE("on random graphs the executor agrees with plain evaluation") {
  support::for_each_seed(100, [](support::Random& random) {
    const auto [graph, inputs] = support::random_graph(random, {.smooth = true, .steps = 8});
    std::vector<weft::NamedInput> named;
    for (const weft::Port& port : graph.inputs()) named.emplace_back(port.name, inputs[named.size()]);
    const std::vector<weft::AnyConstant> expected = weft::evaluate(graph, inputs);
    const weft::Outputs outputs = weft::Executor(graph)(named);
    for (std::size_t place = 0; place < expected.size(); ++place) {
      CHECK(support::same_values(outputs[place], expected[place], 1e-4));
    }
  });
}

#ifdef __cpp_exceptions
std::string field(protozero::pbf_tag_type tag, const std::string& bytes) {
  std::string message;
  protozero::pbf_writer(message).add_bytes(tag, bytes);
  return message;
}

std::string field(protozero::pbf_tag_type tag, int number) {
  std::string message;
  protozero::pbf_writer(message).add_int32(tag, number);
  return message;
}

TEST_CASE("an ONNX model runs") {
  const std::string three_floats = field(1, field(1, 1) + field(2, field(1, field(1, 3))));
  const std::string relu = field(1, "x") + field(2, "y") + field(4, "Relu");
  const std::string graph =
      field(1, relu) + field(11, field(1, "x") + field(2, three_floats)) + field(12, field(1, "y"));
  std::ofstream("relu.onnx", std::ios::binary) << field(1, 8) + field(7, graph) + field(8, field(2, 18));
  const weft::Tensor<float, 1> x = {-1, 0, 2};
  CHECK(values_of(weft::Executor(weft::load_onnx("relu.onnx"))({{"x", x}})[0].as<float, 1>()) == row({0, 0, 2}));
}
#endif

}  // namespace
