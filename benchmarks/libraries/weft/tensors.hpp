// A problem's operands and output as weft's own tensors.
#pragma once

#include <algorithm>
#include <array>
#include <weft/weft.hpp>

#include "harness/registry.hpp"

namespace bench {

template <int Rank, class T = float>
weft::Tensor<T, Rank> zeros(const Shape& shape) {
  weft::Shape<Rank> extents{};
  std::copy_n(shape.begin(), Rank, extents.begin());
  return weft::zeros<T>(extents);
}

template <int Rank, class T = float>
weft::Tensor<T, Rank> tensor(const Array& array) {
  weft::Tensor<T, Rank> result = zeros<Rank, T>(array.shape);
  std::transform(array.values.begin(), array.values.end(), result.data(),
                 [](float value) { return static_cast<T>(value); });
  return result;
}

template <Index... Extents>
weft::Shaped<float, Extents...> shaped(const Array& array) {
  weft::Shaped<float, Extents...> result{};
  std::copy_n(array.values.begin(), result.size(), result.data());
  return result;
}

}  // namespace bench
