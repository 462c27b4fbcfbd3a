#include "libraries/weft/tensors.hpp"

namespace bench {
namespace {

Job conv_nhwc(const Problem& p) {
  const auto x = tensor<4>(p.inputs[0]);
  const weft::Constant<float, 4> w = weft::constant(tensor<4>(p.inputs[1]));
  return make_job(zeros<4>(p.output), [x, w, k = p.window](auto& y) {
    y = weft::conv<weft::channels_last>(x, w, {.stride = k.stride, .padding = k.padding, .groups = k.groups});
  });
}

Job conv_nchw(const Problem& p) {
  const auto x = tensor<4>(p.inputs[0]);
  const weft::Constant<float, 4> w = weft::constant(tensor<4>(p.inputs[1]));
  return make_job(zeros<4>(p.output), [x, w, k = p.window](auto& y) {
    y = weft::conv(x, w, {.stride = k.stride, .padding = k.padding, .groups = k.groups});
  });
}

const Registration idioms("weft", {
                                      {"conv_nhwc", "conv<channels_last>(x, w)", conv_nhwc},
                                      {"depthwise_nhwc", "conv<channels_last>(x, w)", conv_nhwc},
                                      {"conv_nchw", "conv(x, w)", conv_nchw},
                                  });

}  // namespace
}  // namespace bench
