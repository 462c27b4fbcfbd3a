#include <cmath>
#include <cstdio>

#include "resnet18.hpp"

/// The arguments are the weights, and a file with `images` and the `logits` that they must give.
int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const ResNet18 model(weft::load_safetensors(argv[1]));
  const weft::Safetensors reference = weft::load_safetensors(argv[2]);
  const auto logits = model(reference.at("images").as<float, 4>());
  const auto expected = reference.at("logits").as<float, 2>();
  bool right = logits.shape() == expected.shape();
  for (weft::Index at = 0; right && at < logits.size(); ++at) {
    right = std::abs(logits.data()[at] - expected.data()[at]) < 1e-4F;
    if (!right) std::printf("a logit is %g, not %g\n", logits.data()[at], expected.data()[at]);
  }
  return right ? 0 : 1;
}
