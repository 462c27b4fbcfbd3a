#include "conformance/table.hpp"

namespace conformance {
namespace {

weft::ConvOptions options(Call& call) {
  return {.stride = per_axis(call, "stride"),
          .padding = per_axis(call, "padding"),
          .dilation = per_axis(call, "dilation"),
          .groups = call.integer("groups"),
          .auto_pad = static_cast<weft::AutoPad>(call.integer("auto_pad"))};
}

void fill_table() {
  using weft::channels_last;
  const auto conv = [](Call& call, const auto&... operands) { return weft::conv(operands..., options(call)); };
  OfRanks<4, 4, 1>::entries<f16, f32>("conv", conv);
  OfRanks<4, 4>::entries<i32>("conv", conv);
  OfRanks<3, 3>::entries<f32, f64>("conv", conv);
  OfRanks<5, 5, 1>::entries<f32>("conv", conv);
  OfRanks<4, 4>::entries<f32>("conv.constant", OF_XY(weft::conv(x, weft::constant(y), options(call))));
  OfRanks<4, 4>::entries<f32>("conv.channels_last", OF_XY(weft::conv<channels_last>(x, y, options(call))));
  OfRanks<4, 4, 1>::entries<f32>("conv.channels_last.constant",
                                 OF_XYZ(weft::conv<channels_last>(x, weft::constant(y), z, options(call))));
}

const Table table(fill_table);

}  // namespace
}  // namespace conformance
