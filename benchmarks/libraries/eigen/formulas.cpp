// The textbook formulas over whole arrays, with no loop of the user's own. Each reduction is evaluated once, since a
// lazy one under a broadcast would run again for every element.

#include "libraries/eigen/tensor_maps.hpp"

namespace bench::eigen {
namespace {

constexpr float eps = 1e-5F;

using One = Eigen::type2index<1>;
const Eigen::IndexList<One> last_axis;

// A Tensor expression with one value for each row of x, or for each column, stretched to x's shape.
auto along_rows(const auto& values, const Grid<>& x) {
  Eigen::IndexList<Index, One> column;
  Eigen::IndexList<One, Index> row;
  column.set(0, x.rows());
  row.set(1, x.columns());
  return values.eval().reshape(column).broadcast(row);
}

auto along_columns(const auto& values, const Grid<>& x) {
  Eigen::IndexList<Index, One> column;
  Eigen::IndexList<One, Index> row;
  column.set(0, x.rows());
  row.set(1, x.columns());
  return values.reshape(row).broadcast(column);
}

auto whole(const Grid<>& x) { return tensor(x, x.rows(), x.columns()); }

// With a batch of one, the channels are the rows of a matrix.
template <bool AsTensor>
Job batch_norm(const Problem& p) {
  const Shape planes{p.output[1], p.output[2] * p.output[3]};
  if (p.output[0] != 1) throw Unsupported("the batch is not 1");
  const Grid<> x(Array{planes, p.inputs[0].values});
  const Buffer<> mean(p.inputs[1]);
  const Buffer<> variance(p.inputs[2]);
  const Buffer<> gamma(p.inputs[3]);
  const Buffer<> beta(p.inputs[4]);
  return make_job(Grid<>(planes), [=](auto& y) {
    if constexpr (AsTensor) {
      const Index n = x.rows();
      whole(y) = (whole(x) - along_rows(tensor(mean, n), x)) / along_rows((tensor(variance, n) + eps).sqrt(), x) *
                     along_rows(tensor(gamma, n), x) +
                 along_rows(tensor(beta, n), x);
    } else {
      const Eigen::ArrayXf deviation = (flat(variance) + eps).sqrt();
      y.matrix().array() =
          (((x.matrix().array().colwise() - flat(mean)).colwise() / deviation).colwise() * flat(gamma)).colwise() +
          flat(beta);
    }
  });
}

Job transposes(const Problem& p) {
  const Grid<> a(p.inputs[0]);
  const Grid<> b(p.inputs[1]);
  const Grid<> c(p.inputs[2]);
  return make_job(Grid<>(p.output), [=](auto& y) {
    y.matrix() = (a.matrix().cwiseProduct(b.matrix()).transpose() + c.matrix().transpose()).transpose();
  });
}

Job softmax_array(const Problem& p) {
  const Grid<> x(p.inputs[0]);
  return make_job(Grid<>(p.output), [=](auto& y) {
    const Eigen::ArrayXf largest = x.matrix().rowwise().maxCoeff();
    y.matrix().array() = (x.matrix().array().colwise() - largest).exp();
    const Eigen::ArrayXf total = y.matrix().rowwise().sum();
    y.matrix().array() = y.matrix().array().colwise() / total;
  });
}

Job softmax_tensor(const Problem& p) {
  const Grid<> x(p.inputs[0]);
  return make_job(Grid<>(p.output), [=](auto& y) {
    whole(y) = (whole(x) - along_rows(whole(x).maximum(last_axis), x)).exp();
    whole(y) = whole(y) / along_rows(whole(y).sum(last_axis), x);
  });
}

// Without `Affine` it is standardisation, which has no epsilon either.
template <bool Affine>
Job normalise_array(const Problem& p) {
  const Grid<> x(p.inputs[0]);
  const Buffer<> gamma(p.inputs[Affine ? 1 : 0]);
  const Buffer<> beta(p.inputs[Affine ? 2 : 0]);
  return make_job(Grid<>(p.output), [=](auto& y) {
    const Eigen::ArrayXf mean = x.matrix().rowwise().mean();
    const auto centred = (x.matrix().array().colwise() - mean);
    const Eigen::ArrayXf deviation = (centred.square().rowwise().mean() + (Affine ? eps : 0)).sqrt();
    if constexpr (Affine) {
      y.matrix().array() =
          ((centred.colwise() / deviation).rowwise() * flat(gamma).transpose()).rowwise() + flat(beta).transpose();
    } else {
      y.matrix().array() = centred.colwise() / deviation;
    }
  });
}

template <bool Affine>
Job normalise_tensor(const Problem& p) {
  const Grid<> x(p.inputs[0]);
  const Buffer<> gamma(p.inputs[Affine ? 1 : 0]);
  const Buffer<> beta(p.inputs[Affine ? 2 : 0]);
  return make_job(Grid<>(p.output), [=](auto& y) {
    whole(y) = whole(x) - along_rows(whole(x).mean(last_axis), x);
    const auto centred = whole(y);
    if constexpr (Affine) {
      whole(y) = centred / along_rows((centred.square().mean(last_axis) + eps).sqrt(), x) *
                     along_columns(tensor(gamma, x.columns()), x) +
                 along_columns(tensor(beta, x.columns()), x);
    } else {
      whole(y) = centred / along_rows(centred.square().mean(last_axis).sqrt(), x);
    }
  });
}

const Registration idioms("Eigen", {
                                       {"spelled_batch_norm", "Array", batch_norm<false>},
                                       {"spelled_batch_norm", "Tensor", batch_norm<true>},
                                       {"cancelled_transposes", "Matrix", transposes},
                                       {"spelled_softmax", "Array", softmax_array},
                                       {"spelled_softmax", "Tensor", softmax_tensor},
                                       {"spelled_layer_norm", "Array", normalise_array<true>},
                                       {"spelled_layer_norm", "Tensor", normalise_tensor<true>},
                                       {"spelled_standardise", "Array", normalise_array<false>},
                                       {"spelled_standardise", "Tensor", normalise_tensor<false>},
                                   });

}  // namespace
}  // namespace bench::eigen
