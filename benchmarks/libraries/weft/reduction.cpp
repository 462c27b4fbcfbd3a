#include <cstdint>

#include "libraries/weft/tensors.hpp"

namespace bench {
namespace {

Job sum_all(const Problem& p) {
  const auto x = tensor<2>(p.inputs[0]);
  return make_job(std::array<float, 1>{}, [=](auto& y) { y[0] = weft::sum(x).item(); });
}

template <int Axis>
Job sum_axis(const Problem& p) {
  const auto x = tensor<2>(p.inputs[0]);
  return make_job(zeros<1>(p.output), [=](auto& y) { y = weft::sum(x, Axis); });
}

Job sum_of_products(const Problem& p) {
  const auto a = tensor<1>(p.inputs[0]);
  const auto b = tensor<1>(p.inputs[1]);
  return make_job(std::array<float, 1>{}, [=](auto& y) { y[0] = weft::sum(a * b).item(); });
}

Job max_axis1(const Problem& p) {
  const auto x = tensor<2>(p.inputs[0]);
  return make_job(zeros<1>(p.output), [=](auto& y) { y = weft::max(x, 1); });
}

Job argmax_axis1(const Problem& p) {
  const auto x = tensor<2>(p.inputs[0]);
  return make_job(zeros<1, std::int64_t>(p.output), [=](auto& y) { y = weft::argmax(x, 1); });
}

template <int Axis>
Job softmax(const Problem& p) {
  const auto x = tensor<2>(p.inputs[0]);
  return make_job(zeros<2>(p.output), [=](auto& y) { y = weft::softmax(x, Axis); });
}

const Registration idioms("weft", {
                                      {"sum_all", "sum(x).item()", sum_all},
                                      {"sum_axis0", "sum(x, 0)", sum_axis<0>},
                                      {"sum_axis1", "sum(x, 1)", sum_axis<1>},
                                      {"sum_of_products", "sum(a * b).item()", sum_of_products},
                                      {"max_axis1", "max(x, 1)", max_axis1},
                                      {"argmax_axis1", "argmax(x, 1)", argmax_axis1},
                                      {"softmax", "softmax(x, -1)", softmax<-1>},
                                      {"softmax_axis0", "softmax(x, 0)", softmax<0>},
                                  });

}  // namespace
}  // namespace bench
