// Views for Eigen's Tensor module, apart from the others because it is slow to compile.
#pragma once

#include <unsupported/Eigen/CXX11/Tensor>

#include "libraries/eigen/maps.hpp"

namespace bench::eigen {

template <class... Extents>
auto tensor(const Buffer<>& buffer, Extents... extents) {
  using Tensor = Eigen::Tensor<float, sizeof...(Extents), Eigen::RowMajor>;
  return Eigen::TensorMap<Tensor, Eigen::Aligned>(buffer.data(), Index{extents}...);
}

}  // namespace bench::eigen
