#include "libraries/eigen/maps.hpp"

namespace bench::eigen {
namespace {

// Column-major weights are the row's own [inputs, outputs] in memory; row-major ones have a row for each output.
template <int Width, int Order>
struct Layer {
  Eigen::Matrix<float, Width, 64, Order> weights;
  Eigen::Vector<float, Width> bias;

  Layer(const Array& w, const Array& b)
      : weights(Eigen::Matrix<float, Width, 64>::Map(w.values.data())), bias(b.values.data()) {}

  template <bool Lazy>
  Eigen::Vector<float, Width> apply(const Eigen::Vector<float, 64>& x) const {
    if constexpr (Lazy) return weights.lazyProduct(x) + bias;
    Eigen::Vector<float, Width> y = bias;
    y.noalias() += weights * x;
    return y;
  }
};

template <bool Lazy, int LastOrder>
Job mlp(const Problem& p) {
  const Eigen::Vector<float, 64> x(p.inputs[0].values.data());
  const Layer<64, Eigen::ColMajor> first(p.inputs[1], p.inputs[2]);
  const Layer<64, Eigen::ColMajor> second(p.inputs[3], p.inputs[4]);
  const Layer<10, LastOrder> third(p.inputs[5], p.inputs[6]);
  return make_job(Eigen::Vector<float, 10>::Zero().eval(), [=](auto& y) {
    y = third.template apply<Lazy>(second.apply<Lazy>(first.apply<Lazy>(x).cwiseMax(0)).cwiseMax(0));
  });
}

const Registration idioms("Eigen", {
                                       {"mlp", "fixed-size products", mlp<false, Eigen::ColMajor>},
                                       {"mlp", "fixed-size products, the last by rows", mlp<false, Eigen::RowMajor>},
                                       {"mlp", "fixed-size lazyProduct, the last by rows", mlp<true, Eigen::RowMajor>},
                                   });

}  // namespace
}  // namespace bench::eigen
