#include "libraries/weft/tensors.hpp"

namespace bench {
namespace {

template <int Rank, class T>
Job matmul(const Problem& p) {
  const auto a = tensor<Rank, T>(p.inputs[0]);
  const auto b = tensor<Rank, T>(p.inputs[1]);
  return make_job(zeros<Rank, T>(p.output), [=](auto& y) { y = weft::matmul(a, b); });
}

Job matmul_static(const Problem& p) {
  const auto a = shaped<8, 8>(p.inputs[0]);
  const auto b = shaped<8, 8>(p.inputs[1]);
  return make_job(weft::Shaped<float, 8, 8>{}, [=](auto& y) { y = weft::matmul(a, b); });
}

template <class X, class W = X, class Y = X>
Job matmul_constant(const Problem& p) {
  const auto x = tensor<2, X>(p.inputs[0]);
  const weft::Constant<W, 2> w = weft::constant(tensor<2, W>(p.inputs[1]));
  return make_job(zeros<2, Y>(p.output), [=](auto& y) { y = weft::matmul(x, w); });
}

Job matmul_bias_gelu(const Problem& p) {
  const auto x = tensor<2>(p.inputs[0]);
  const weft::Constant<float, 2> w = weft::constant(tensor<2>(p.inputs[1]));
  const auto bias = tensor<1>(p.inputs[2]);
  return make_job(zeros<2>(p.output), [=](auto& y) { y = weft::gelu(weft::matmul(x, w) + bias); });
}

Job matmul_transposed(const Problem& p) {
  const auto a = tensor<2>(p.inputs[0]);
  const auto b = tensor<2>(p.inputs[1]);
  return make_job(zeros<2>(p.output), [=](auto& y) { y = weft::matmul(a, weft::transpose(b)); });
}

const Registration idioms("weft", {
                                      {"matmul", "matmul(a, b)", matmul<2, float>},
                                      {"matmul_double", "matmul(a, b)", matmul<2, double>},
                                      {"matmul_batched", "matmul(a, b)", matmul<3, float>},
                                      {"matmul_static", "matmul(a, b) on Shaped", matmul_static},
                                      {"matmul_constant", "matmul(x, w) with a Constant", matmul_constant<float>},
                                      {"matmul_constant_int8", "matmul(x, w) with a Constant",
                                       matmul_constant<std::uint8_t, std::int8_t, std::int32_t>},
                                      {"matmul_constant_bfloat16", "matmul(x, w) with a Constant",
                                       matmul_constant<weft::bfloat16>},
                                      {"matmul_bias_gelu", "gelu(matmul(x, w) + bias)", matmul_bias_gelu},
                                      {"matmul_transposed", "matmul(a, transpose(b))", matmul_transposed},
                                  });

}  // namespace
}  // namespace bench
