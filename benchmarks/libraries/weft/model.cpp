#include <memory>
#include <weft/io/safetensors.hpp>

#include "harness/environment.hpp"
#include "libraries/weft/tensors.hpp"
#include "resnet18.hpp"

namespace bench {
namespace {

Job resnet18(const Problem& p) {
  const auto model = std::make_shared<ResNet18>(weft::load_safetensors(required_variable("RESNET18_SAFETENSORS")));
  const auto image = tensor<4>(p.inputs[0]);
  return make_job(zeros<2>(p.output), [=](auto& logits) { logits = (*model)(image); });
}

const Registration idioms("weft", {{"resnet18", "examples/resnet18.hpp", resnet18}});

}  // namespace
}  // namespace bench
