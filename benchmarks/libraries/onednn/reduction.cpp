#include "libraries/onednn/primitives.hpp"

namespace bench::onednn {
namespace {

using dnnl::algorithm;

Job reduce(algorithm kind, const dnnl::memory& x, const Shape& kept) {
  const auto y = allocate(describe(kept));
  const dnnl::reduction::primitive_desc reduction(cpu(), kind, x.get_desc(), y.get_desc(), 0, 0);
  return run_steps({{reduction, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}}}, y);
}

Job sum_all(const Problem& p) { return reduce(algorithm::reduction_sum, upload(p.inputs[0]), {1, 1}); }

template <algorithm Kind, int Axis>
Job reduce_axis(const Problem& p) {
  Shape kept = p.inputs[0].shape;
  kept[Axis] = 1;
  return reduce(Kind, upload(p.inputs[0]), kept);
}

Job multiply(const dnnl::memory& a, const dnnl::memory& b) {
  const auto y = allocate(describe({a.get_desc().get_dims()[0], b.get_desc().get_dims()[1]}));
  const dnnl::matmul::primitive_desc matmul(cpu(), a.get_desc(), b.get_desc(), y.get_desc());
  return run_steps({{matmul, {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, y}}}}, y);
}

template <int Axis>
Job sum_by_matmul(const Problem& p) {
  const auto x = upload(p.inputs[0]);
  const Index length = p.inputs[0].shape[Axis];
  const std::vector<float> ones(static_cast<std::size_t>(length), 1);
  return Axis == 0 ? multiply(upload({{1, length}, ones}), x) : multiply(x, upload({{length, 1}, ones}));
}

Job sum_of_products(const Problem& p) {
  const Index length = p.inputs[0].shape[0];
  return multiply(upload(p.inputs[0], describe({1, length})), upload(p.inputs[1], describe({length, 1})));
}

template <int Axis>
Job softmax(const Problem& p) {
  const auto x = upload(p.inputs[0]);
  const auto y = allocate(x.get_desc());
  const dnnl::softmax_forward::primitive_desc primitive(cpu(), inference, algorithm::softmax_accurate, x.get_desc(),
                                                        y.get_desc(), Axis);
  return run_steps({{primitive, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}}}, y);
}

const Registration idioms("oneDNN", {
                                        {"sum_all", "reduction", sum_all},
                                        {"sum_axis0", "reduction", reduce_axis<algorithm::reduction_sum, 0>},
                                        {"sum_axis0", "matmul with ones", sum_by_matmul<0>},
                                        {"sum_axis1", "reduction", reduce_axis<algorithm::reduction_sum, 1>},
                                        {"sum_axis1", "matmul with ones", sum_by_matmul<1>},
                                        {"sum_of_products", "matmul", sum_of_products},
                                        {"max_axis1", "reduction", reduce_axis<algorithm::reduction_max, 1>},
                                        {"softmax", "softmax", softmax<1>},
                                        {"softmax_axis0", "softmax", softmax<0>},
                                    });

}  // namespace
}  // namespace bench::onednn
