#include "libraries/weft/tensors.hpp"

namespace bench {
namespace {

Job max_pool_nhwc(const Problem& p) {
  const auto x = tensor<4>(p.inputs[0]);
  return make_job(zeros<4>(p.output), [x, k = p.window](auto& y) {
    y = weft::max_pool<weft::channels_last>(x, {.window = k.size, .stride = k.stride, .padding = k.padding});
  });
}

Job max_pool_nchw(const Problem& p) {
  const auto x = tensor<4>(p.inputs[0]);
  return make_job(zeros<4>(p.output), [x, k = p.window](auto& y) {
    y = weft::max_pool(x, {.window = k.size, .stride = k.stride, .padding = k.padding});
  });
}

Job avg_pool_nhwc(const Problem& p) {
  const auto x = tensor<4>(p.inputs[0]);
  return make_job(zeros<4>(p.output), [x, k = p.window](auto& y) {
    y = weft::avg_pool<weft::channels_last>(x, {.window = k.size, .stride = k.stride, .padding = k.padding});
  });
}

const Registration idioms("weft", {
                                      {"max_pool_nhwc", "max_pool<channels_last>(x)", max_pool_nhwc},
                                      {"max_pool_nchw", "max_pool(x)", max_pool_nchw},
                                      {"avg_pool_nhwc", "avg_pool<channels_last>(x)", avg_pool_nhwc},
                                  });

}  // namespace
}  // namespace bench
