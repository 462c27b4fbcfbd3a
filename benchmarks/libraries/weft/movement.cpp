#include "libraries/weft/formula.hpp"

namespace bench {
namespace {

Job broadcast(const Problem& p) {
  const auto x = tensor<1>(p.inputs[0]);
  return make_job(zeros<2>(p.output), [=](auto& y) { y = weft::broadcast_to(x, {y.shape()[0], y.shape()[1]}); });
}

Job copy(const Problem& p) {
  const auto x = tensor<2>(p.inputs[0]);
  return make_job(zeros<2>(p.output), [=](auto& y) { weft::copy(x, y); });
}

Job renorm(const Problem& p) {
  const auto indices = tensor<1, std::int64_t>(p.inputs[1]);
  return make_job(tensor<2>(p.inputs[0]), [=](auto& weight) { weft::embedding_renorm(weight, indices, 1); });
}

template <weft::Format Format>
Job transposed_conv(const Problem& p) {
  const auto x = tensor<4>(p.inputs[0]);
  const weft::Constant<float, 4> w = weft::constant(tensor<4>(p.inputs[1]));
  return make_job(zeros<4>(p.output),
                  [=](auto& y) { y = weft::conv_transpose<Format>(x, w, {.stride = 2, .padding = 1}); });
}

const Registration idioms(
    "weft",
    {
        {"broadcast_to", "broadcast_to(x, shape)", broadcast},
        {"copy", "copy(x, y)", copy},
        formula<Matrix<>, Matrix<>>("concat", [](auto& a, auto& b) { return weft::concat(1, a, b); }),
        formula<Matrix<>, Matrix<>>("stack", [](auto& a, auto& b) { return weft::stack(0, a, b); }),
        formula<Matrix<>>("tile",
                          [](auto& x) {
                            return weft::tile(x, {2, 2});
                          }),
        formula<Matrix<>>("tril", [](auto& x) { return weft::tril(x); }),
        formula<Matrix<>>("triu", [](auto& x) { return weft::triu(x); }),
        formula<Image>("pad_constant",
                       [](auto& x) {
                         return weft::pad(x, {2, 2, 2, 2});
                       }),
        formula<Image>("pad_reflect",
                       [](auto& x) {
                         return weft::pad(x, {2, 2, 2, 2}, {.mode = weft::PadMode::reflect});
                       }),
        formula<Image>("pad_edge",
                       [](auto& x) {
                         return weft::pad(x, {2, 2, 2, 2}, {.mode = weft::PadMode::edge});
                       }),
        formula<Vector<>, Vector<std::int64_t>>("gather",
                                                [](auto& x, auto& i) { return weft::gather(x, weft::at<0>(i)); }),
        formula<Matrix<>, Vector<std::int64_t>>("gather_columns",
                                                [](auto& x, auto& i) { return weft::gather(x, weft::at<1>(i)); }),
        formula<Matrix<>, Matrix<std::int64_t>>("take_along_axis",
                                                [](auto& x, auto& i) { return weft::take_along_axis(x, i, 1); }),
        formula<Matrix<>, Vector<std::int64_t>>("embedding", [](auto& w, auto& i) { return weft::embedding(w, i); }),
        {"embedding_renorm", "embedding_renorm(w, i, 1)", renorm},
        formula<Image>("bilinear_nchw",
                       [](auto& x) {
                         return weft::upsample_bilinear(x, {.scale = {2, 2}});
                       }),
        formula<Image>("bilinear_nhwc",
                       [](auto& x) {
                         return weft::upsample_bilinear<weft::channels_last>(x, {.scale = {2, 2}});
                       }),
        formula<Image>("nearest_nchw",
                       [](auto& x) {
                         return weft::upsample_nearest(x, {.scale = {2, 2}});
                       }),
        formula<Image>("nearest_nhwc",
                       [](auto& x) {
                         return weft::upsample_nearest<weft::channels_last>(x, {.scale = {2, 2}});
                       }),
        formula<Image>("adaptive_avg_pool_nchw", [](auto& x) { return weft::adaptive_avg_pool(x, 7); }),
        formula<Image>("adaptive_avg_pool_nhwc",
                       [](auto& x) { return weft::adaptive_avg_pool<weft::channels_last>(x, 7); }),
        {"conv_transpose_nchw", "conv_transpose(x, w) with a Constant", transposed_conv<weft::channels_first>},
        {"conv_transpose_nhwc", "conv_transpose(x, w) with a Constant", transposed_conv<weft::channels_last>},
    });

}  // namespace
}  // namespace bench
