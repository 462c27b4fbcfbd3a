#include "conformance/table.hpp"

namespace conformance {
namespace {

void fill_table() {
  const auto add = OF_XY(x + y);
  binary<bool, i8, u16, i64, f16, bf16, f32, f64>("add", add);
  entry<In<f32, 0>, In<f32, 0>>("add", add);
  entry<In<f32, 5>, In<f64, 0>>("add", add);
  entry<In<i8>, In<u8, 1>>("add", add);
  entry<In<f16>, In<bf16>>("add", add);
  entry<In<i64, 2>, In<f16>>("add", add);
  entry<In<u32>, In<i16>>("add", add);
  binary<u8, i32, f32>("subtract", OF_XY(x - y));
  binary<bool, i8, i16, u64, bf16, f32>("multiply", OF_XY(x * y));
  entry<In<bool>, In<f64>>("multiply", OF_XY(x * y));
  binary<i32, f16, f32, f64>("divide", OF_XY(x / y));
  unary<bool, u8>("add.integer", OF_X(x + call.integer("number")));
  unary<i16, f16>("multiply.real", OF_X(x * call.real("number")));
  unary<i8, f32>("negative", OF_X(-x));
  unary<i8, i64, bf16, f32>(FUNCTION(abs));
  unary<i16, f32>(FUNCTION(relu));
  binary<u32, i64, f32>(FUNCTION(maximum));
  binary<i8, f16, f64>(FUNCTION(minimum));
  OfRanks<3, 1, 0>::entries<i32, f32>(FUNCTION(clamp));
  unary<u8, f32>(FUNCTION(sqrt));
}

const Table table(fill_table);

}  // namespace
}  // namespace conformance
