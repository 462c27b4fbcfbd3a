#include "conformance/table.hpp"

namespace conformance {
namespace {

void fill_table() {
  unary<bool, f16, f32, f64>(FUNCTION(sigmoid));
  unary<u16, f32, f64>(FUNCTION(rsqrt));
  unary<bf16, f32, f64>("gelu", OF_X(weft::gelu(x, {.tanh_approx = call.flag("tanh_approx")})));
  unary<f32, f64>(
      "elu",
      OF_X(weft::elu(
          x, {.alpha = call.real("alpha"), .scale = call.real("scale"), .input_scale = call.real("input_scale")})));
  unary<f16, f32>("leaky_relu", OF_X(weft::leaky_relu(x, call.real("alpha"))));
  unary<f32, f64>(FUNCTION(silu));
  unary<f32, f64>("softplus",
                  OF_X(weft::softplus(x, {.beta = call.real("beta"), .threshold = call.real("threshold")})));
  unary<f16, f32>(FUNCTION(hardswish));
  unary<f32, f64>(FUNCTION(hardsigmoid));
  OfRanks<4, 1>::entries<f32>(FUNCTION(prelu));
  OfRanks<2, 1>::entries<f64>(FUNCTION(prelu));
}

const Table table(fill_table);

}  // namespace
}  // namespace conformance
