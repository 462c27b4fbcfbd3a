// The program whose stripped size is measured: ResNet-18 as expressions, from a safetensors file to a class's number.

#include <cstdio>

#include "resnet18.hpp"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s WEIGHTS < PIXELS, which are 3x224x224 floats\n", argv[0]);
    return 2;
  }
  auto image = weft::empty<float>({1, 3, 224, 224});
  const auto count = static_cast<std::size_t>(image.size());
  if (std::fread(image.data(), sizeof(float), count, stdin) != count) return 2;
  const weft::Tensor<float, 2> logits = ResNet18(weft::load_safetensors(argv[1]))(image);
  std::printf("%d\n", static_cast<int>(weft::argmax(logits).item()));
}
