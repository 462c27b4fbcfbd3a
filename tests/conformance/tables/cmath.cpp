#include "conformance/table.hpp"

namespace conformance {
namespace {

void fill_table() {
  unary<i32, f16, bf16, f32, f64>(FUNCTION(exp));
  unary<u8, f16, f32, f64>(FUNCTION(log));
  unary<i64, f32, f64>(FUNCTION(sin));
  unary<bf16, f32, f64>(FUNCTION(tanh));
  unary<f32, f64>(FUNCTION(cos));
  unary<f32, f64>(FUNCTION(tan));
  unary<f32, f64>(FUNCTION(asin));
  unary<f32, f64>(FUNCTION(acos));
  unary<f32, f64>(FUNCTION(atan));
  unary<f32, f64>(FUNCTION(sinh));
  unary<f32, f64>(FUNCTION(cosh));
  unary<f32, f64>(FUNCTION(asinh));
  unary<f32, f64>(FUNCTION(acosh));
  unary<f32, f64>(FUNCTION(atanh));
  unary<f32, f64>(FUNCTION(exp2));
  unary<f32, f64>(FUNCTION(exp10));
  unary<f32, f64>(FUNCTION(expm1));
  unary<f32, f64>(FUNCTION(log2));
  unary<f32, f64>(FUNCTION(log10));
  unary<f32, f64>(FUNCTION(log1p));
  unary<f32, f64>(FUNCTION(cbrt));
  unary<f32, f64>(FUNCTION(erf));
  unary<f32, f64>(FUNCTION(erfc));
  unary<f32, f64>(FUNCTION(tgamma));
  unary<f32, f64>(FUNCTION(lgamma));
  binary<f32, f64>(FUNCTION(atan2));
  binary<f32, f64>(FUNCTION(hypot));
  binary<i8, i64, u32, f32, f64>(FUNCTION(pow));
  entry<In<f16>, In<i32>>(FUNCTION(pow));
}

const Table table(fill_table);

}  // namespace
}  // namespace conformance
