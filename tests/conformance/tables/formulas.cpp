// Trees of several operators, for what the evaluator does between them: fusing, epilogues and hoisting.

#include "conformance/table.hpp"

namespace conformance {
namespace {

void fill_table() {
  using weft::keepdims;
  binary<f16, bf16, f32>("polynomial", OF_XY((x * y + x) * y - x));
  OfRanks<3, 1>::entries<f32>("invariant", OF_XY(x + weft::exp(y)));
  unary<f32>("centred", OF_X(x - weft::mean(x, call.integer("axis"), keepdims)));
  OfRanks<3, 2>::entries<f32>("distance", OF_XY(weft::sum(weft::abs(x - y), call.integer("axis"))));
  OfRanks<2, 2, 1>::entries<f32>("linear", OF_XYZ(weft::relu(weft::matmul(x, y) + z)));
  OfRanks<2, 2, 2>::entries<f32>("linear.gated", OF_XYZ(weft::abs(weft::matmul(x, y)) * z));
}

const Table table(fill_table);

}  // namespace
}  // namespace conformance
