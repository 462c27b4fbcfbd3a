#include "libraries/weft/formula.hpp"

namespace bench {
namespace {

using Heads = weft::Tensor<float, 4>;

Job all_close(const Problem& p) {
  const auto a = tensor<2>(p.inputs[0]);
  const auto b = tensor<2>(p.inputs[1]);
  return make_job(std::array<bool, 1>{}, [=](auto& y) { y[0] = weft::allclose(a, b); });
}

const Registration idioms(
    "weft",
    {
        formula<Matrix<>>("mean", [](auto& x) { return weft::mean(x, -1); }),
        formula<Matrix<>>("max", [](auto& x) { return weft::max(x, -1); }),
        formula<Matrix<>>("argmin", [](auto& x) { return weft::argmin(x, -1); }),
        formula<Matrix<>>("any", [](auto& x) { return weft::any(x > 5, -1); }),
        formula<Matrix<>>("all", [](auto& x) { return weft::all(x < 5, -1); }),
        {"fill", "y = 3", [](const Problem& p) { return make_job(zeros<2>(p.output), [](auto& y) { y = 3; }); }},
        formula<Matrix<>>("arange", [](auto& x) { return weft::arange<float>(x.size()); }),
        formula<Matrix<>>("prod", [](auto& x) { return weft::prod(x, -1); }),
        formula<Matrix<>>("var", [](auto& x) { return weft::var(x, -1); }),
        formula<Matrix<>>("stddev", [](auto& x) { return weft::stddev(x, -1); }),
        formula<Matrix<>>("logsumexp", [](auto& x) { return weft::logsumexp(x, -1); }),
        formula<Matrix<>>("log_softmax", [](auto& x) { return weft::log_softmax(x, -1); }),
        formula<Matrix<>>("cumsum", [](auto& x) { return weft::cumsum(x, -1); }),
        formula<Matrix<>>("var_axis0", [](auto& x) { return weft::var(x, 0); }),
        formula<Matrix<>>("cumsum_axis0", [](auto& x) { return weft::cumsum(x, 0); }),
        formula<Matrix<>>("topk", [](auto& x) { return weft::topk(x, 8).values; }),
        {"allclose", "allclose(a, b)", all_close},
        formula<Matrix<>, Vector<>, Vector<>>(
            "layer_norm", [](auto& x, auto& g, auto& b) { return weft::layer_norm(x, {g.size()}, g, b); }),
        formula<Matrix<>>("layer_norm_statistics",
                          [](auto& x) { return weft::layer_norm_statistics(x, {x.shape()[1]}).rstd; }),
        formula<Matrix<>, Vector<>>("rms_norm",
                                    [](auto& x, auto& g) { return weft::rms_norm(x, {g.size()}, g, {.eps = 1e-5}); }),
        formula<Image, Vector<>, Vector<>>("group_norm",
                                           [](auto& x, auto& g, auto& b) { return weft::group_norm(x, 8, g, b); }),
        formula<Heads, Heads, Heads>("attention", [](auto& q, auto& k, auto& v) { return weft::attention(q, k, v); }),
        formula<Heads, Heads, Heads>(
            "attention_causal", [](auto& q, auto& k, auto& v) { return weft::attention(q, k, v, {.causal = true}); }),
        formula<Matrix<std::int8_t>, Matrix<std::int8_t>>("matmul_int8",
                                                          [](auto& a, auto& b) { return weft::matmul(a, b); }),
        formula<Matrix<weft::bfloat16>, Matrix<weft::bfloat16>>("matmul_bfloat16",
                                                                [](auto& a, auto& b) { return weft::matmul(a, b); }),
    });

}  // namespace
}  // namespace bench
