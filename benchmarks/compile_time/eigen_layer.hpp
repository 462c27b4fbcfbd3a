// A broadcast and a softmax in Eigen's Tensor module.
#pragma once

#include <unsupported/Eigen/CXX11/Tensor>

using Matrix = Eigen::Tensor<float, 2, Eigen::RowMajor>;
using Vector = Eigen::Tensor<float, 1, Eigen::RowMajor>;
using Pair = Eigen::array<Eigen::Index, 2>;

inline void layer(Matrix& y, const Matrix& x, const Vector& scale, const Vector& shift) {
  const Pair column{x.dimension(0), 1};
  const Pair row{1, x.dimension(1)};
  const Eigen::array<Eigen::Index, 1> last{1};
  const Matrix scores = x * scale.reshape(row).broadcast(column) + shift.reshape(row).broadcast(column);
  y = (scores - scores.maximum(last).eval().reshape(column).broadcast(row)).exp();
  y = y / y.sum(last).eval().reshape(column).broadcast(row);
}
