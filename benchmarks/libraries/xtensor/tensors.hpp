// A problem's operands and output as xtensor's containers.
#pragma once

#include <algorithm>
#include <xtensor/containers/xtensor.hpp>
#include <xtensor/core/xmath.hpp>
#include <xtensor/core/xnoalias.hpp>
#include <xtensor/misc/xmanipulation.hpp>

#include "harness/registry.hpp"

namespace bench::xtensor {

using Matrix = xt::xtensor<float, 2>;

constexpr float eps = 1e-5F;
const auto at_once = xt::keep_dims | xt::evaluation_strategy::immediate;

template <std::size_t Rank>
xt::xtensor<float, Rank> tensor(const Shape& shape, const std::vector<float>& values = {}) {
  auto result = xt::xtensor<float, Rank>::from_shape(shape);
  std::copy(values.begin(), values.end(), result.data());
  return result;
}

template <std::size_t Rank>
xt::xtensor<float, Rank> tensor(const Array& array) {
  return tensor<Rank>(array.shape, array.values);
}

}  // namespace bench::xtensor
