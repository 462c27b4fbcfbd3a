#pragma once

#include <Eigen/Core>
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

namespace bench::eigen {

template <class X>
auto gelu(const X& x) {
  return 0.5F * x * (1 + (x * (1 / std::numbers::sqrt2_v<float>)).erf());
}

}  // namespace bench::eigen
