// The textbook formulas over whole arrays. Each reduction is evaluated once, by xtensor's faster, immediate strategy,
// since a lazy one under a broadcast would run again for every element.

#include "libraries/xtensor/tensors.hpp"

namespace bench::xtensor {
namespace {

Matrix row_means(const Matrix& x) { return xt::sum(x, {1}, at_once) / static_cast<float>(x.shape(1)); }

Job batch_norm(const Problem& p) {
  const auto per_channel = [&](const Array& array) { return tensor<3>({array.shape[0], 1, 1}, array.values); };
  const auto x = tensor<4>(p.inputs[0]);
  const auto mean = per_channel(p.inputs[1]);
  const auto variance = per_channel(p.inputs[2]);
  const auto gamma = per_channel(p.inputs[3]);
  const auto beta = per_channel(p.inputs[4]);
  return make_job(tensor<4>(p.output), [=](auto& y) {
    const xt::xtensor<float, 3> deviation = xt::sqrt(variance + eps);
    xt::noalias(y) = (x - mean) / deviation * gamma + beta;
  });
}

// Transposing a lazy expression took over a second, so each is evaluated first.
Job transposes(const Problem& p) {
  const auto a = tensor<2>(p.inputs[0]);
  const auto b = tensor<2>(p.inputs[1]);
  const auto c = tensor<2>(p.inputs[2]);
  return make_job(tensor<2>(p.output), [=](auto& y) {
    const Matrix product = a * b;
    const Matrix sum = xt::transpose(product) + xt::transpose(c);
    xt::noalias(y) = xt::transpose(sum);
  });
}

Job softmax(const Problem& p) {
  const auto x = tensor<2>(p.inputs[0]);
  return make_job(tensor<2>(p.output), [=](auto& y) {
    const Matrix largest = xt::amax(x, {1}, at_once);
    xt::noalias(y) = xt::exp(x - largest);
    const Matrix total = xt::sum(y, {1}, at_once);
    xt::noalias(y) = y / total;
  });
}

// The output holds the squares on the way, so that there is no temporary of its size.
Job layer_norm(const Problem& p) {
  const auto x = tensor<2>(p.inputs[0]);
  const auto gamma = tensor<1>(p.inputs[1]);
  const auto beta = tensor<1>(p.inputs[2]);
  return make_job(tensor<2>(p.output), [=](auto& y) {
    const Matrix mean = row_means(x);
    xt::noalias(y) = xt::square(x - mean);
    const Matrix deviation = xt::sqrt(row_means(y) + eps);
    xt::noalias(y) = (x - mean) / deviation * gamma + beta;
  });
}

Job standardise(const Problem& p) {
  const auto x = tensor<2>(p.inputs[0]);
  return make_job(tensor<2>(p.output), [=](auto& y) {
    const Matrix mean = row_means(x);
    xt::noalias(y) = xt::square(x - mean);
    const Matrix deviation = xt::sqrt(row_means(y));
    xt::noalias(y) = (x - mean) / deviation;
  });
}

const Registration idioms("xtensor", {
                                         {"spelled_batch_norm", "noalias", batch_norm},
                                         {"cancelled_transposes", "with temporaries", transposes},
                                         {"spelled_softmax", "immediate reductions", softmax},
                                         {"spelled_layer_norm", "immediate reductions", layer_norm},
                                         {"spelled_standardise", "immediate reductions", standardise},
                                     });

}  // namespace
}  // namespace bench::xtensor
