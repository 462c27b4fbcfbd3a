#include "conformance/table.hpp"

namespace conformance {
namespace {

void fill_table() {
  using weft::keepdims;
  unary<i8, u32, f32>("prod.axis", OF_X(weft::prod(x, call.integer("axes"))));
  unary<f64>(FUNCTION(prod));
  unary<i16, f32>("var.axis.correction",
                  OF_X(weft::var(x, call.integer("axes"), weft::correction(call.integer("correction")))));
  unary<f64>("var.two_axes.keepdims", OF_X(weft::var(x, axes<2>(call), keepdims)));
  unary<f16, f32>("stddev.two_axes.keepdims.correction",
                  OF_X(weft::stddev(x, axes<2>(call), keepdims, weft::correction(call.integer("correction")))));
  unary<f32>(FUNCTION(stddev));
  unary<f32, f64>("logsumexp.axis", OF_X(weft::logsumexp(x, call.integer("axes"))));
  unary<f32>("logsumexp.two_axes.keepdims", OF_X(weft::logsumexp(x, axes<2>(call), keepdims)));
  unary<bf16, f32, f64>("log_softmax.axis", OF_X(weft::log_softmax(x, call.integer("axes"))));
  unary<f32>("log_softmax.two_axes", OF_X(weft::log_softmax(x, axes<2>(call))));
  unary<bool, i32, u8, f16, f32, f64>("cumsum", OF_X(weft::cumsum(x, call.integer("axis"))));

  unary<i32, f16, f32, f64>("topk", [](Call& call, const auto& x) {
    const auto top = weft::topk(x, call.integer("k"), {.axis = call.integer("axis"), .largest = call.flag("largest")});
    give(call, top.values, top.indices);
  });
  binary<f32, f64>("allclose", [](Call& call, const auto& a, const auto& b) {
    return weft::full(
        {}, weft::allclose(
                a, b, {.rtol = call.real("rtol"), .atol = call.real("atol"), .equal_nan = call.flag("equal_nan")}));
  });
}

const Table table(fill_table);

}  // namespace
}  // namespace conformance
