#include "conformance/table.hpp"

namespace conformance {
namespace {

void fill_table() {
  using weft::keepdims;
  unary<bool, i8, u16, i64, f16, f32, f64>("sum.axis", OF_X(weft::sum(x, call.integer("axes"))));
  OfRanks<4>::entries<f32>("sum.two_axes.keepdims", OF_X(weft::sum(x, axes<2>(call), keepdims)));
  unary<f32>("sum.no_axes", OF_X(weft::sum(x, {})));
  unary<u64, f32>(FUNCTION(sum));
  entry<In<f32, 0>>(FUNCTION(sum));
  unary<u8, bf16, f32>("mean.axis.keepdims", OF_X(weft::mean(x, call.integer("axes"), keepdims)));
  unary<f64>("mean.two_axes", OF_X(weft::mean(x, axes<2>(call))));
  unary<f32>(FUNCTION(mean));

  unary<bool, i16, f32>("max.axis", OF_X(weft::max(x, call.integer("axes"))));
  unary<f32>("max.two_axes.initial", OF_X(weft::max(x, axes<2>(call), weft::initial(call.integer("initial")))));
  unary<f16>(FUNCTION(max));
  unary<u32, f64>("min.two_axes.keepdims", OF_X(weft::min(x, axes<2>(call), keepdims)));
  unary<f32>(FUNCTION(min));
  unary<u8, f32>("argmax.axis", OF_X(weft::argmax(x, call.integer("axes"))));
  unary<f32>(FUNCTION(argmax));
  unary<i32, f64>("argmin.axis.keepdims", OF_X(weft::argmin(x, call.integer("axes"), keepdims)));
  unary<bool, f32>("any.axis", OF_X(weft::any(x, call.integer("axes"))));
  unary<bool, i32>("all.two_axes", OF_X(weft::all(x, axes<2>(call))));

  unary<f16, f32, f64>("softmax.axis", OF_X(weft::softmax(x, call.integer("axes"))));
  unary<f32>("softmax.two_axes", OF_X(weft::softmax(x, axes<2>(call))));
  unary<f32>("softmax.last_axis", OF_X(weft::softmax(x)));

  const auto batch_norm = [](Call& call, const auto&... operands) {
    return weft::batch_norm(operands..., {.eps = call.real("eps")});
  };
  OfRanks<4, 1, 1, 1, 1>::entries<f32>("batch_norm", batch_norm);
  OfRanks<2, 1, 1>::entries<f16, f64>("batch_norm", batch_norm);
  OfRanks<3, 1, 1>::entries<f32>("batch_norm.channels_last",
                                 OF_XYZ(weft::batch_norm<weft::channels_last>(x, y, z, {.eps = call.real("eps")})));
}

const Table table(fill_table);

}  // namespace
}  // namespace conformance
