#include "libraries/weft/models.hpp"

namespace bench {
namespace {

template <Index Width>
auto static_layer(const Array& weights, const Array& bias) {
  return [w = shaped<64, Width>(weights), b = shaped<Width>(bias)](const auto& x) { return weft::matmul(x, w) + b; };
}

Job mlp_static(const Problem& p) {
  const auto x = shaped<1, 64>(p.inputs[0]);
  const auto first = static_layer<64>(p.inputs[1], p.inputs[2]);
  const auto second = static_layer<64>(p.inputs[3], p.inputs[4]);
  const auto third = static_layer<10>(p.inputs[5], p.inputs[6]);
  return make_job(weft::Shaped<float, 1, 10>{}, [=](auto& y) { y = third(weft::relu(second(weft::relu(first(x))))); });
}

const Registration idioms("weft", {
                                      {"resnet18", "examples/resnet18.hpp", resnet18_expressions},
                                      {"minilm", "examples/minilm.hpp", minilm_expressions},
                                      {"mlp", "Constant weights", mlp_expression},
                                      {"mlp", "Shaped", mlp_static},
                                  });

}  // namespace
}  // namespace bench
