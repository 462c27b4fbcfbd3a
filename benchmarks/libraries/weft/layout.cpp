#include "libraries/weft/tensors.hpp"

namespace bench {
namespace {

Job transpose(const Problem& p) {
  const auto x = tensor<2>(p.inputs[0]);
  return make_job(zeros<2>(p.output), [=](auto& y) { y = weft::transpose(x); });
}

Job nchw_to_nhwc(const Problem& p) {
  const auto x = tensor<4>(p.inputs[0]);
  return make_job(zeros<4>(p.output), [=](auto& y) { y = weft::permute(x, {0, 2, 3, 1}); });
}

Job add_transposed(const Problem& p) {
  const auto a = tensor<2>(p.inputs[0]);
  const auto b = tensor<2>(p.inputs[1]);
  return make_job(zeros<2>(p.output), [=](auto& y) { y = a + weft::transpose(b); });
}

Job every_second_column(const Problem& p) {
  const auto x = tensor<2>(p.inputs[0]);
  const weft::Index columns = p.inputs[0].shape[1];
  return make_job(zeros<2>(p.output), [=](auto& y) { y = x(weft::whole, weft::range(0, columns, 2)); });
}

const Registration idioms("weft", {
                                      {"transpose", "transpose(x)", transpose},
                                      {"nchw_to_nhwc", "permute(x, {0, 2, 3, 1})", nchw_to_nhwc},
                                      {"add_transposed", "a + transpose(b)", add_transposed},
                                      {"every_second_column", "x(whole, range(0, n, 2))", every_second_column},
                                  });

}  // namespace
}  // namespace bench
