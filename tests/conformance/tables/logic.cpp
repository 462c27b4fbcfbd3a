#include "conformance/table.hpp"

namespace conformance {
namespace {

template <class From, class... To>
void casts() {
  const auto cast = [](Call&, const auto& x, const auto& to) { return weft::cast<Value<decltype(to)>>(x); };
  (entry<In<From, 2>, In<To, 0>>("cast", cast), ...);
}

void fill_table() {
  binary<i8, u64, f32>("less", OF_XY(x < y));
  entry<In<i32>, In<u32>>("less", OF_XY(x < y));
  binary<u16, f16>("less_equal", OF_XY(x <= y));
  binary<bool, u32, f64>("greater", OF_XY(x > y));
  binary<i64, bf16>("greater_equal", OF_XY(x >= y));
  binary<u8, f32>("equal", OF_XY(x == y));
  entry<In<i64>, In<f32>>("equal", OF_XY(x == y));
  binary<i16, f64>("not_equal", OF_XY(x != y));
  unary<i8>("less.integer", OF_X(x < call.integer("number")));
  binary<bool>("logical_and", OF_XY(x && y));
  binary<bool>("logical_or", OF_XY(x || y));
  unary<bool>("logical_not", OF_X(!x));

  entry<In<bool>, In<f32>, In<f32>>(FUNCTION(where));
  entry<In<bool, 1>, In<u8>, In<i16, 0>>(FUNCTION(where));
  entry<In<bool>, In<f64, 2>, In<bf16>>(FUNCTION(where));
  entry<In<bool>, In<i32>, In<i32>>("masked_assign", [](Call&, const auto& mask, const auto& value, const auto& x) {
    auto y = weft::eval(x);
    y(mask) = value;
    return y;
  });

  casts<f32, bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f64>();
  casts<f64, i32, i64, u8, u32, u64, f16, bf16, f32>();
  casts<f16, bool, i16, u64, bf16, f32>();
  casts<bf16, i8, u32, f16, f64>();
  casts<bool, i64, f16, f32>();
  casts<i8, u64, f32>();
  casts<i16, u8, f16>();
  casts<i32, bool, i8, bf16, f32>();
  casts<i64, u16, bf16, f32, f64>();
  casts<u8, i8, f32>();
  casts<u16, i32, f16>();
  casts<u32, f32, f64>();
  casts<u64, i8, f32, f64>();
}

const Table table(fill_table);

}  // namespace
}  // namespace conformance
