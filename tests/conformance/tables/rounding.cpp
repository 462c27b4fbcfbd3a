#include "conformance/table.hpp"

// The functions of <cmath> whose results are exact.

namespace conformance {
namespace {

void fill_table() {
  unary<i8, f32>(FUNCTION(fabs));
  unary<f32, f64>(FUNCTION(trunc));
  unary<f16, f32, f64>(FUNCTION(round));
  unary<f32>(FUNCTION(roundeven));
  unary<f64>(FUNCTION(rint));
  unary<bf16>(FUNCTION(nearbyint));
  unary<f32>(FUNCTION(lround));
  unary<f64>(FUNCTION(llround));
  unary<f32>(FUNCTION(lrint));
  unary<f64>(FUNCTION(llrint));
  unary<f32, f64>(FUNCTION(logb));
  unary<f32, f64>(FUNCTION(ilogb));

  binary<i32, f32, f64>(FUNCTION(fmod));
  binary<f32, f64>(FUNCTION(remainder));
  binary<f16, f32>(FUNCTION(copysign));
  binary<f16, f32, f64>(FUNCTION(nextafter));
  binary<f32>(FUNCTION(nexttoward));
  binary<f32>(FUNCTION(fmax));
  binary<f64>(FUNCTION(fmin));
  binary<f32>(FUNCTION(fdim));
  OfRanks<3, 3, 1>::entries<f32, f64>(FUNCTION(fma));
  entry<In<f32>, In<i64>, In<f32>>(FUNCTION(fma));
  entry<In<f32>, In<i32>>(FUNCTION(ldexp));
  entry<In<f64>, In<i16>>(FUNCTION(scalbn));
  entry<In<f32>, In<i64>>(FUNCTION(scalbln));

  unary<f32, f64>("frexp", [](Call& call, const auto& x) {
    const auto [fraction, exponent] = weft::frexp(x);
    give(call, fraction, exponent);
  });
  unary<f32, f64>("modf", [](Call& call, const auto& x) {
    const auto [fraction, whole] = weft::modf(x);
    give(call, fraction, whole);
  });
}

const Table table(fill_table);

}  // namespace
}  // namespace conformance
