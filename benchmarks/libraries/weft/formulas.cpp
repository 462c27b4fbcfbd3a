// Each operation as a textbook writes it, and as the call that weft has for it.

#include "libraries/weft/formula.hpp"

namespace bench {
namespace {

using weft::keepdims, weft::newaxis, weft::whole;

constexpr float eps = 1e-5F;

auto per_channel(const Vector<>& values) { return values(whole, newaxis, newaxis); }

template <class Formula>
Idiom batch_norm(Formula body) {
  return formula<Image, Vector<>, Vector<>, Vector<>, Vector<>>("spelled_batch_norm", body);
}

const Registration spelled_out(
    "weft",
    {
        batch_norm([](auto& x, auto& mean, auto& variance, auto& gamma, auto& beta) {
          return (x - per_channel(mean)) / weft::sqrt(per_channel(variance) + eps) * per_channel(gamma) +
                 per_channel(beta);
        }),
        formula<Matrix<>, Matrix<>, Matrix<>>("cancelled_transposes",
                                              [](auto& a, auto& b, auto& c) {
                                                return weft::transpose(weft::transpose(a * b) + weft::transpose(c));
                                              }),
        formula<Matrix<>>("spelled_softmax",
                          [](auto& x) {
                            const auto e = weft::exp(x - weft::max(x, -1, keepdims));
                            return e / weft::sum(e, -1, keepdims);
                          }),
        formula<Matrix<>, Vector<>, Vector<>>("spelled_layer_norm",
                                              [](auto& x, auto& gamma, auto& beta) {
                                                const auto centred = x - weft::mean(x, -1, keepdims);
                                                const auto variance = weft::mean(weft::square(centred), -1, keepdims);
                                                return centred / weft::sqrt(variance + eps) * gamma + beta;
                                              }),
        formula<Matrix<>>("spelled_standardise",
                          [](auto& x) { return (x - weft::mean(x, -1, keepdims)) / weft::stddev(x, -1, keepdims); }),
    });

const Registration built_in(
    "built-in", {
                    batch_norm([](auto&... operands) { return weft::batch_norm(operands...); }),
                    formula<Matrix<>, Matrix<>, Matrix<>>("cancelled_transposes",
                                                          [](auto& a, auto& b, auto& c) { return a * b + c; }),
                    formula<Matrix<>>("spelled_softmax", [](auto& x) { return weft::softmax(x, -1); }),
                    formula<Matrix<>, Vector<>, Vector<>>("spelled_layer_norm",
                                                          [](auto& x, auto& gamma, auto& beta) {
                                                            return weft::layer_norm(x, {gamma.size()}, gamma, beta);
                                                          }),
                    formula<Matrix<>>("spelled_standardise",
                                      [](auto& x) { return weft::layer_norm(x, {x.shape()[1]}, {.eps = 0}); }),
                });

}  // namespace
}  // namespace bench
