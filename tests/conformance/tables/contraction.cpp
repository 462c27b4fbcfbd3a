#include <optional>

#include "conformance/table.hpp"

namespace conformance {
namespace {

void fill_table() {
  using Matrices = OfRanks<2, 2>;
  using weft::Contraction;
  OfRanks<3, 2>::entries<u16, f32>("matmul.naive", OF_XY(weft::matmul(x, y, weft::naive)));
  Matrices::entries<f32>("matmul.input=bfloat16.output=float32",
                         OF_XY(weft::matmul<Contraction<bf16, void, f32>>(x, y)));
  Matrices::entries<i8>("matmul.output=int16", OF_XY(weft::matmul<Contraction<void, void, i16>>(x, y)));
  Matrices::entries<i8>("matmul.input=float32.accumulator=float32.output=float32", OF_XY(weft::matmul<f32>(x, y)));

  const auto attention = [](Call& call, const auto&... operands) {
    const auto scale = call.has("scale") ? std::optional(call.real("scale")) : std::nullopt;
    return weft::attention(operands..., {.causal = call.flag("causal"), .scale = scale});
  };
  OfRanks<4, 4, 4>::entries<f32>("attention", attention);
  OfRanks<2, 2, 2>::entries<f16>("attention", attention);
  entry<In<f32>, In<f32>, In<f32>, In<bool>>("attention", attention);
  entry<In<f32>, In<f32>, In<f32>, In<f32, 2>>("attention", attention);
}

const Table table(fill_table);

}  // namespace
}  // namespace conformance
