#include "libraries/weft/formula.hpp"

namespace bench {
namespace {

const Registration idioms("weft",
                          {
                              formula("tanh", [](auto& x) { return weft::tanh(x); }),
                              formula("sigmoid", [](auto& x) { return weft::sigmoid(x); }),
                              formula("gelu", [](auto& x) { return weft::gelu(x); }),
                              formula("gelu_tanh", [](auto& x) { return weft::gelu(x, {.tanh_approx = true}); }),
                              formula("elu", [](auto& x) { return weft::elu(x); }),
                              formula("leaky_relu", [](auto& x) { return weft::leaky_relu(x); }),
                              formula("silu", [](auto& x) { return weft::silu(x); }),
                              formula("softplus", [](auto& x) { return weft::softplus(x); }),
                              formula("hardswish", [](auto& x) { return weft::hardswish(x); }),
                              formula("hardsigmoid", [](auto& x) { return weft::hardsigmoid(x); }),
                              formula<Image, Vector<>>("prelu", [](auto& x, auto& w) { return weft::prelu(x, w); }),
                          });

}  // namespace
}  // namespace bench
