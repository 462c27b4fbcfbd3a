#include <vector>

#include "conformance/table.hpp"

namespace conformance {
namespace {

void fill_table() {
  unary<f32>("broadcast_to", OF_X(weft::broadcast_to(x, shape<4>(call))));
  unary<i16>("broadcast_to.two_way", OF_X(weft::broadcast_to(x, shape<4>(call), weft::two_way)));
  unary<u8, f32>(
      "copy", [](Call& call, const auto& x) { weft::copy(x, destination<Value<decltype(x)>>(call, shape<2>(call))); });

  const auto concat = [](Call& call, const auto&... parts) { return weft::concat(call.integer("axis"), parts...); };
  binary<bool, f32>("concat", concat);
  entry<In<i8, 2>, In<u8, 2>, In<f16, 2>>("concat", concat);
  OfRanks<3, 3, 3>::entries<f64>("concat.vector", OF_XYZ(weft::concat(std::vector{x, y, z}, call.integer("axis"))));
  const auto stack = [](Call& call, const auto&... parts) { return weft::stack(call.integer("axis"), parts...); };
  OfRanks<2, 2, 2>::entries<u8, f32>("stack", stack);
  OfRanks<0, 0>::entries<f32>("stack", stack);
  binary<i64>("stack.vector", OF_XY(weft::stack(std::vector{x, y}, call.integer("axis"))));

  unary<f32>("split", [](Call& call, const auto& x) {
    for (const auto& part : weft::split(x, call.integer("sizes"), call.integer("axis"))) give(call, part);
  });
  unary<f32>("split.sizes", [](Call& call, const auto& x) {
    const auto [a, b, c] = call.numbers<3>("sizes");
    for (const auto& part : weft::split(x, {a, b, c}, call.integer("axis"))) give(call, part);
  });
  const auto tile = OF_X(weft::tile(x, call.numbers<3>("repeats")));
  OfRanks<2>::entries<u16>("tile", tile);
  OfRanks<4>::entries<f32>("tile", tile);
  unary<bool, f32>("tril", OF_X(weft::tril(x, call.integer("k"))));
  OfRanks<2>::entries<i64, f16>("triu", OF_X(weft::triu(x, call.integer("k"))));
  unary<u8, bf16, f32, f64>("pad", OF_X(weft::pad(x, call.integers("pads"),
                                                  {.mode = static_cast<weft::PadMode>(call.integer("mode")),
                                                   .value = call.real("value"),
                                                   .onnx_order = call.flag("onnx_order")})));

  using weft::at;
  entry<In<f32>, In<i64, 1>>("gather.0", OF_XY(x(y)));
  entry<In<u8>, In<i32, 2>>("gather.1", OF_XY(x(weft::whole, y)));
  entry<In<f32>, In<i32, 1>>("gather.2", OF_XY(weft::gather(x, at<2>(y))));
  entry<In<f64, 4>, In<i64, 2>, In<u8, 1>>("gather.1.2", OF_XYZ(weft::gather(x, at<1>(y), at<2>(z))));
  entry<In<f32, 4>, In<i64, 1>, In<i64, 0>>("gather.1.3", OF_XYZ(weft::gather(x, at<1>(y), at<3>(z))));
  const auto take_along_axis = OF_XY(weft::take_along_axis(x, y, call.integer("axis")));
  entry<In<f32>, In<i64>>("take_along_axis", take_along_axis);
  entry<In<i16, 2>, In<i8, 2>>("take_along_axis", take_along_axis);
  const auto scatter = OF_XYZ(
      weft::scatter(x, y, z, call.integer("axis"), static_cast<weft::ScatterReduction>(call.integer("reduction"))));
  entry<In<f32>, In<i64>, In<f32>>("scatter", scatter);
  entry<In<i16, 1>, In<i8, 1>, In<i16, 1>>("scatter", scatter);
  const auto embedding = OF_XY(weft::embedding(x, y, {.wrap_negative = call.flag("wrap_negative")}));
  entry<In<f32, 2>, In<i64, 2>>("embedding", embedding);
  entry<In<f16, 2>, In<i32, 0>>("embedding", embedding);
  const auto embedding_renorm = [](Call& call, const auto& weight, const auto& indices) {
    weft::embedding_renorm(weight, indices, call.real("max_norm"), call.real("norm_type"));
    return weight;
  };
  entry<In<f32, 2>, In<i64, 2>>("embedding_renorm", embedding_renorm);
  entry<In<f64, 2>, In<i32, 1>>("embedding_renorm", embedding_renorm);
}

const Table table(fill_table);

}  // namespace
}  // namespace conformance
