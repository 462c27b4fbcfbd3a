// The example models as expressions. It is compiled both with the headers alone and with weft::compiled.
#pragma once

#include <cstdint>
#include <memory>
#include <weft/io/safetensors.hpp>

#include "harness/environment.hpp"
#include "libraries/weft/tensors.hpp"
#include "minilm.hpp"
#include "resnet18.hpp"

namespace bench {

inline ResNet18 load_resnet18() { return ResNet18(weft::load_safetensors(required_variable("RESNET18_SAFETENSORS"))); }
inline MiniLM load_minilm() { return MiniLM(weft::load_safetensors(required_variable("MINILM_SAFETENSORS"))); }

inline Job resnet18_expressions(const Problem& p) {
  const auto model = std::make_shared<ResNet18>(load_resnet18());
  const auto image = tensor<4>(p.inputs[0]);
  return make_job(zeros<2>(p.output), [=](auto& logits) { logits = (*model)(image); });
}

inline Job minilm_expressions(const Problem& p) {
  const auto model = std::make_shared<MiniLM>(load_minilm());
  const auto ids = tensor<2, std::int64_t>(p.inputs[0]);
  const auto mask = weft::ones<std::int64_t>(ids.shape());
  return make_job(zeros<3>(p.output), [=](auto& hidden) { hidden = model->encode(ids, mask); });
}

inline auto load_mlp(const Problem& p) {
  const auto layer = [&](std::size_t first) {
    return [weights = weft::constant(tensor<2>(p.inputs[first])),
            bias = weft::constant(tensor<1>(p.inputs[first + 1]))](const auto& x) {
      return weft::matmul(x, weights) + bias;
    };
  };
  return [first = layer(1), second = layer(3), third = layer(5)](const auto& x) {
    return third(weft::relu(second(weft::relu(first(x)))));
  };
}

inline Job mlp_expression(const Problem& p) {
  return make_job(zeros<2>(p.output), [model = load_mlp(p), x = tensor<2>(p.inputs[0])](auto& y) { y = model(x); });
}

}  // namespace bench
