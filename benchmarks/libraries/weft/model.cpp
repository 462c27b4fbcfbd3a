#include <cstdint>
#include <memory>
#include <weft/io/safetensors.hpp>

#include "harness/environment.hpp"
#include "libraries/weft/tensors.hpp"
#include "minilm.hpp"
#include "resnet18.hpp"

namespace bench {
namespace {

Job resnet18(const Problem& p) {
  const auto model = std::make_shared<ResNet18>(weft::load_safetensors(required_variable("RESNET18_SAFETENSORS")));
  const auto image = tensor<4>(p.inputs[0]);
  return make_job(zeros<2>(p.output), [=](auto& logits) { logits = (*model)(image); });
}

Job minilm(const Problem& p) {
  const auto model = std::make_shared<MiniLM>(weft::load_safetensors(required_variable("MINILM_SAFETENSORS")));
  const auto ids = tensor<2, std::int64_t>(p.inputs[0]);
  const auto mask = weft::ones<std::int64_t>({ids.shape()[0], ids.shape()[1]});
  return make_job(zeros<3>(p.output), [=](auto& hidden) { hidden = model->encode(ids, mask); });
}

const Registration idioms("weft", {
                                      {"resnet18", "examples/resnet18.hpp", resnet18},
                                      {"minilm", "examples/minilm.hpp", minilm},
                                  });

}  // namespace
}  // namespace bench
