#include "conformance/table.hpp"

namespace conformance {
namespace {

void fill_table() {
  binary<i8, i32, i64, u16, f16, f32, f64>(FUNCTION(floor_div));
  binary<i16, u32, f32>(FUNCTION(ceil_div));
  binary<i32, i64, u8, u64, f32>(FUNCTION(trunc_div));
  binary<i8, i32, u64, bf16, f32, f64>(FUNCTION(mod));
  binary<i16, i64, u32, f32>(FUNCTION(rem));
  unary<i32>("floor_div.integer", OF_X(weft::floor_div(x, call.integer("number"))));
  unary<u8>("mod.integer", OF_X(weft::mod(x, call.integer("number"))));

  unary<i64, f16, f32>(FUNCTION(floor));
  unary<u8, f32, f64>(FUNCTION(ceil));
  unary<i8, f32>(FUNCTION(square));
  unary<i16, u32, f32>(FUNCTION(sign));
  unary<i32, bf16, f32>(FUNCTION(isnan));
  unary<f16, f64>(FUNCTION(isinf));
  unary<u8, f32>(FUNCTION(isfinite));
  unary<i64, f32>(FUNCTION(logical_not));

  binary<u8, i64>("bitwise_and", OF_XY(x & y));
  entry<In<i8>, In<u16>>("bitwise_or", OF_XY(x | y));
  binary<u32>("bitwise_xor", OF_XY(x ^ y));
  unary<i16, u64>("invert", OF_X(~x));
  binary<i8, u16, i32, u64>("left_shift", OF_XY(x << y));
  binary<i8, u8, i16, u32, i64>("right_shift", OF_XY(x >> y));

  unary<f32>(FUNCTION(unbound));
  unary<f32>("assume", OF_X(weft::abs(weft::assume<weft::Sign::non_negative>(weft::abs(x)))));
  unary<i32, f32>("index", OF_X(x + weft::index<0>() * weft::lit<1000> - weft::index<2>()));
  binary<f32>("intrinsic", OF_XY(weft::intrinsic<f32>([](f32 a, f32 b) { return a < b ? b - a : a; }, x, y)));
  unary<i16>("at_version", [](Call& call, const auto& x) {
    auto changing = weft::eval(x);
    weft::Tape tape;
    const auto version = tape.record(changing);
    changing = 0;
    give(call, weft::at_version(tape, version));
  });
}

const Table table(fill_table);

}  // namespace
}  // namespace conformance
