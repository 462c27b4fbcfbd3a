#include "conformance/table.hpp"

namespace conformance {
namespace {

template <weft::Format Channels>
constexpr auto conv_transpose = [](Call& call, const auto&... operands) {
  return weft::conv_transpose<Channels>(operands..., {.stride = per_axis(call, "stride"),
                                                      .padding = per_axis(call, "padding"),
                                                      .dilation = per_axis(call, "dilation"),
                                                      .groups = call.integer("groups"),
                                                      .output_padding = per_axis(call, "output_padding")});
};

weft::NearestOptions nearest(Call& call) {
  const auto scale = call.reals("scale");
  return {.size = per_axis(call, "size"), .scale = scale.empty() ? weft::Scales() : weft::Scales(scale[0], scale[1])};
}

weft::BilinearOptions bilinear(Call& call) {
  const auto [size, scale] = nearest(call);
  return {size, scale, call.flag("align_corners"), call.flag("exact_scale")};
}

void fill_table() {
  using weft::channels_first;
  using weft::channels_last;
  using Image = OfRanks<4>;
  Image::entries<f16, f32, f64>("upsample_bilinear", OF_X(weft::upsample_bilinear(x, bilinear(call))));
  Image::entries<f32>("upsample_bilinear.channels_last",
                      OF_X(weft::upsample_bilinear<channels_last>(x, bilinear(call))));
  Image::entries<u8, f32>("upsample_nearest", OF_X(weft::upsample_nearest(x, nearest(call))));
  Image::entries<f32>("upsample_nearest.channels_last", OF_X(weft::upsample_nearest<channels_last>(x, nearest(call))));

  const auto adaptive = OF_X(weft::adaptive_avg_pool(x, per_axis(call, "size")));
  Image::entries<f32>("adaptive_avg_pool", adaptive);
  OfRanks<3>::entries<f64>("adaptive_avg_pool", adaptive);
  Image::entries<f32>("adaptive_avg_pool.channels_last",
                      OF_X(weft::adaptive_avg_pool<channels_last>(x, per_axis(call, "size"))));

  OfRanks<4, 4, 1>::entries<f32>("conv_transpose", conv_transpose<channels_first>);
  OfRanks<3, 3>::entries<f32>("conv_transpose", conv_transpose<channels_first>);
  OfRanks<4, 4>::entries<f32>("conv_transpose.channels_last", conv_transpose<channels_last>);
}

const Table table(fill_table);

}  // namespace
}  // namespace conformance
