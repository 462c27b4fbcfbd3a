#include "conformance/table.hpp"

namespace conformance {
namespace {

void fill_table() {
  OfRanks<2, 2>::entries<i8, i32, i64, f16, f32, f64>(FUNCTION(matmul));
  OfRanks<4, 3>::entries<f32>(FUNCTION(matmul));
  OfRanks<3, 2>::entries<bf16, f32>(FUNCTION(matmul));
  OfRanks<1, 3>::entries<f32>(FUNCTION(matmul));
  OfRanks<2, 1>::entries<f32, f64>(FUNCTION(matmul));
  OfRanks<1, 1>::entries<f32>(FUNCTION(matmul));
  entry<In<u8, 2>, In<i8, 2>>(FUNCTION(matmul));
  entry<In<i16, 2>, In<f32, 2>>(FUNCTION(matmul));
  OfRanks<3, 2>::entries<f32>("matmul.constant", OF_XY(weft::matmul(x, weft::constant(y))));
}

const Table table(fill_table);

}  // namespace
}  // namespace conformance
