#pragma once

#include <doctest/doctest.h>

#include <cmath>
#include <cstddef>
#include <type_traits>
#include <vector>

#include "weft/core/dims.hpp"

// What the plain twins share. They work on row-major vectors.

namespace support {

using weft::Dims;
using weft::Index;

/// The offset of each element, in row-major order.
inline std::vector<Index> offsets_of(const Dims& shape, const Dims& strides) {
  std::vector<Index> offsets(static_cast<std::size_t>(shape.product()));
  std::size_t done = 1;
  for (std::size_t axis = shape.size(); axis-- > 0 && !offsets.empty();) {
    const std::size_t inner = done;
    done *= static_cast<std::size_t>(shape[axis]);
    for (std::size_t at = inner; at < done; ++at) offsets[at] = offsets[at - inner] + strides[axis];
  }
  return offsets;
}

/// Checks that each value is within `absolute + relative * |expected|`, and that NaN and infinities match.
template <class T>
void check_close(const std::vector<T>& actual, const std::vector<T>& expected, double absolute = 0,
                 double relative = 0) {
  REQUIRE(actual.size() == expected.size());
  const auto close = [&](T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      return a == b;
    } else {
      if (!std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
      return std::abs(a - b) <= absolute + relative * std::abs(b);
    }
  };
  std::size_t matching = 0;
  while (matching < actual.size() && close(actual[matching], expected[matching])) ++matching;
  CHECK_MESSAGE(matching == actual.size(), "found ", +actual[matching], " in place of ", +expected[matching]);
}

}  // namespace support
