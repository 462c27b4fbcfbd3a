// Eigen's views of a nest's rows.
#pragma once

#include <Eigen/Core>

#include "random/formulas.hpp"
#include "random/peers/nest.hpp"

namespace bench::random {

// A `Step` of Eigen::Dynamic stands for any. T may be const.
template <int Step, int Length = Eigen::Dynamic, class T>
auto eigen_row(T* first, Index length, Index step = Step) {
  using Plain = Eigen::Array<std::remove_const_t<T>, Length, 1>;
  using Map = Eigen::Map<std::conditional_t<std::is_const_v<T>, const Plain, Plain>, 0, Eigen::InnerStride<Step>>;
  return Map(first, length, Eigen::InnerStride<Step>(Step == Eigen::Dynamic ? step : Step));
}

template <int Order, class T>
auto eigen_matrix(T* first, Index rows, Index cols, Index outer_step) {
  using Plain = Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic, Eigen::Dynamic, Order>;
  using Map = Eigen::Map<std::conditional_t<std::is_const_v<T>, const Plain, Plain>, 0, Eigen::OuterStride<>>;
  return Map(first, rows, cols, Eigen::OuterStride<>(outer_step));
}

}  // namespace bench::random
