#include "conformance/table.hpp"

namespace conformance {
namespace {

weft::PoolOptions options(Call& call) {
  return {.window = per_axis(call, "window"),
          .stride = per_axis(call, "stride"),
          .padding = per_axis(call, "padding"),
          .dilation = per_axis(call, "dilation"),
          .auto_pad = static_cast<weft::AutoPad>(call.integer("auto_pad")),
          .ceil_mode = call.flag("ceil_mode"),
          .count_include_pad = call.flag("count_include_pad")};
}

void fill_table() {
  using weft::channels_last;
  OfRanks<4>::entries<i8, f32>("max_pool", OF_X(weft::max_pool(x, options(call))));
  OfRanks<5>::entries<f16>("max_pool", OF_X(weft::max_pool(x, options(call))));
  OfRanks<4>::entries<f32>("max_pool.channels_last", OF_X(weft::max_pool<channels_last>(x, options(call))));
  OfRanks<4>::entries<i16, f32>("avg_pool", OF_X(weft::avg_pool(x, options(call))));
  OfRanks<3>::entries<f32>("avg_pool.channels_last", OF_X(weft::avg_pool<channels_last>(x, options(call))));
  OfRanks<3>::entries<f64>("sum_pool", OF_X(weft::sum_pool(x, options(call))));
}

const Table table(fill_table);

}  // namespace
}  // namespace conformance
