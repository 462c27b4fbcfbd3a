// Eigen's views of the harness's buffers.
#pragma once

#include <Eigen/Core>

#include "harness/buffer.hpp"
#include "harness/registry.hpp"

namespace bench::eigen {

template <class T = float>
using RowMajor = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class T>
auto flat(const Buffer<T>& buffer) {
  return Eigen::Map<Eigen::ArrayX<T>, Eigen::Aligned64>(buffer.data(), buffer.size());
}

template <class T>
auto matrix(const Buffer<T>& buffer, Index rows, Index columns) {
  return Eigen::Map<RowMajor<T>, Eigen::Aligned64>(buffer.data(), rows, columns);
}

// A buffer that knows its extents as a row-major matrix.
template <class T = float>
class Grid : public Buffer<T> {
 public:
  explicit Grid(const Shape& shape) : Buffer<T>(shape), rows_(shape[0]), columns_(shape[1]) {}
  explicit Grid(const Array& array) : Buffer<T>(array), rows_(array.shape[0]), columns_(array.shape[1]) {}

  Index rows() const { return rows_; }
  Index columns() const { return columns_; }
  auto matrix() const { return eigen::matrix(*this, rows_, columns_); }
  auto row(Index i) const { return Eigen::Map<Eigen::ArrayX<T>>(&(*this)[i * columns_], columns_); }

 private:
  Index rows_;
  Index columns_;
};

}  // namespace bench::eigen
