#include <cstdint>

#include "libraries/weft/tensors.hpp"

namespace bench {
namespace {

template <int RankA, int RankB, int RankC>
Job multiply_add(const Problem& p) {
  const auto a = tensor<RankA>(p.inputs[0]);
  const auto b = tensor<RankB>(p.inputs[1]);
  const auto c = tensor<RankC>(p.inputs[2]);
  return make_job(zeros<RankA>(p.output), [=](auto& y) { y = a * b + c; });
}

Job exponential(const Problem& p) {
  const auto x = tensor<1>(p.inputs[0]);
  return make_job(zeros<1>(p.output), [=](auto& y) { y = weft::exp(x); });
}

Job batch_norm_relu(const Problem& p) {
  const auto x = tensor<4>(p.inputs[0]);
  const auto mean = tensor<1>(p.inputs[1]);
  const auto variance = tensor<1>(p.inputs[2]);
  const auto gamma = tensor<1>(p.inputs[3]);
  const auto beta = tensor<1>(p.inputs[4]);
  return make_job(zeros<4>(p.output),
                  [=](auto& y) { y = weft::relu(weft::batch_norm(x, mean, variance, gamma, beta)); });
}

Job scale_bytes(const Problem& p) {
  const auto x = tensor<3, std::uint8_t>(p.inputs[0]);
  return make_job(zeros<3>(p.output), [=](auto& y) { y = weft::cast<float>(x) * (1.0F / 255); });
}

const Registration idioms("weft", {
                                      {"multiply_add", "a * b + c", multiply_add<1, 1, 1>},
                                      {"broadcast_row_column", "a * b + c", multiply_add<2, 1, 2>},
                                      {"broadcast_rgb", "a * b + c", multiply_add<3, 1, 1>},
                                      {"exp", "exp(x)", exponential},
                                      {"batch_norm_relu", "relu(batch_norm(x, ...))", batch_norm_relu},
                                      {"scale_bytes", "cast<float>(x) * s", scale_bytes},
                                  });

}  // namespace
}  // namespace bench
