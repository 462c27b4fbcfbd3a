#include "conformance/table.hpp"

// Creation, and what only rearranges a layout. Where x is negated twice, the view is of an expression.

namespace conformance {
namespace {

void fill_table() {
  using Scalar = OfRanks<0>;
  Scalar::entries<bool, f32>("zeros", OF_X(weft::zeros<Value<decltype(x)>>(shape<2>(call))));
  Scalar::entries<u8, bf16>("ones", OF_X(weft::ones<Value<decltype(x)>>(shape<2>(call))));
  Scalar::entries<u64, f16, f64>("full", OF_X(weft::full(shape<2>(call), x.item())));
  Scalar::entries<f32>("eye", OF_X(weft::eye<Value<decltype(x)>>(shape<2>(call)[0], shape<2>(call)[1])));
  Scalar::entries<f32, f64>("linspace", OF_X(weft::linspace<Value<decltype(x)>>(call.real("start"), call.real("stop"),
                                                                                call.integer("count"))));
  entry<>("arange",
          [](Call& call) { return weft::arange(call.integer("start"), call.integer("stop"), call.integer("step")); });
  entry<>("arange.real",
          [](Call& call) { return weft::arange(call.real("start"), call.real("stop"), call.real("step")); });

  OfRanks<4>::entries<u8, f16, f32, f64>("permute", OF_X(weft::permute(x, call.numbers<4>("order"))));
  OfRanks<4>::entries<f32>("permute.lazy", OF_X(weft::permute(-(-x), call.numbers<4>("order"))));
  OfRanks<2>::entries<bool, i16, f32, i64>(FUNCTION(transpose));
  unary<f32>("transpose.two_axes", OF_X(weft::transpose(x, call.integer("axis"), call.integer("other"))));
  unary<u8, f32>("flip", OF_X(weft::flip(x, call.integer("axis"))));
  unary<f32>("squeeze", OF_X(weft::squeeze(x, call.integer("axis"))));
  unary<f32>("unsqueeze", OF_X(weft::unsqueeze(x, call.integer("axis"))));
  unary<f32>(FUNCTION(flatten));
  OfRanks<4>::entries<f32>("reshape", OF_X(weft::reshape(x, shape<3>(call))));
  OfRanks<4>::entries<f32>("reshape.lazy", OF_X(weft::reshape(-(-x), shape<3>(call))));

  const auto slice = [](Call& call, const auto& x) {
    const auto [start, stop, last_start] = call.numbers<3>("ends");
    const weft::Index step = call.integer("step");
    return x(weft::range(start, stop, step), call.integer("index"), weft::newaxis, weft::ellipsis,
             weft::range(last_start, weft::none, -step));
  };
  OfRanks<4>::entries<f32>("slice", slice);
  OfRanks<4>::entries<f32>("slice.lazy", OF_X(decltype(slice){}(call, -(-x))));

  unary<i8, f32>("assign",
                 [](Call& call, const auto& x) { destination<Value<decltype(x)>>(call, shape<4>(call)) = x; });
  binary<i16, f32>("overwrite", [](Call& call, const auto& x, const auto& y) {
    y = weft::flip(y, call.integer("axis")) + x;
    return y;
  });
}

const Table table(fill_table);

}  // namespace
}  // namespace conformance
