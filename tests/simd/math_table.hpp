#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <limits>
#include <string_view>
#include <type_traits>
#include <vector>

#include "weft/simd/exp.hpp"
#include "weft/simd/math/erf.hpp"
#include "weft/simd/math/exponential.hpp"
#include "weft/simd/math/gamma.hpp"
#include "weft/simd/math/log.hpp"
#include "weft/simd/math/logistic.hpp"
#include "weft/simd/math/representation.hpp"
#include "weft/simd/math/roots.hpp"
#include "weft/simd/math/rounding.hpp"
#include "weft/simd/math/trigonometric.hpp"
#include "weft/simd/memory.hpp"

// Each unary vector function beside the C library's in a wider type, for math_test.cpp and benchmarks/accuracy.

namespace math_table {

namespace simd = weft::simd;

template <class T>
using Wider = std::conditional_t<std::is_same_v<T, float>, double, long double>;

/// The error in units of the last place of `exact`, or of `least` if that is larger. It is infinite for a wrong NaN or
/// a zero of the wrong sign.
template <class T>
double error_in_ulp(T actual, Wider<T> exact, T least = 0) {
  using Limits = std::numeric_limits<T>;
  using Bits = simd::UnsignedOfSize<sizeof(T)>;
  constexpr double wrong = std::numeric_limits<double>::infinity();
  if (std::isnan(actual) || std::isnan(exact)) return std::isnan(actual) == std::isnan(exact) ? 0 : wrong;
  if (actual == 0 && std::signbit(actual) != std::signbit(exact)) return wrong;
  const auto rounded = static_cast<T>(exact);
  if (std::isinf(rounded)) return actual == rounded ? 0 : wrong;
  const Bits rounded_up = std::abs(rounded) > std::abs(exact) ? 1 : 0;
  const T truncated = std::bit_cast<T>(std::bit_cast<Bits>(std::abs(rounded)) - rounded_up);
  const Bits binade =
      std::bit_cast<Bits>(std::max({truncated, least, Limits::min()})) & std::bit_cast<Bits>(Limits::infinity());
  return static_cast<double>(std::abs(actual - exact) / std::bit_cast<T>(binade) / Limits::epsilon());
}

template <class T>
struct Unary {
  std::string_view name;
  simd::Pack<T> (*compute)(simd::Pack<T>);
  Wider<T> (*exact)(Wider<T>);
  double promised_ulp;
  T least_when_negative = 0;  ///< for a negative argument, smaller results have only this one's absolute accuracy

  double error(T x, T actual) const { return error_in_ulp(actual, exact(x), x < 0 ? least_when_negative : 0); }
};

template <class W>
W fraction_of(W x) {
  int exponent = 0;
  return std::frexp(x, &exponent);
}

// clang-format off
#define MATH_ROW(name, reference, ...) \
  {#name, [](simd::Pack<T> x) { return simd::name(x); }, \
   [](W x) -> W { return reference; }, __VA_ARGS__}
// clang-format on
#define MATH_C_ROW(name, ...) MATH_ROW(name, std::name(x), __VA_ARGS__)

template <class T>
std::vector<Unary<T>> unary_functions() {
  using W = Wider<T>;
  return {
      MATH_C_ROW(exp, 3),
      MATH_C_ROW(log, 3),
      MATH_C_ROW(tanh, 3),
      MATH_C_ROW(erf, 3),
      MATH_ROW(sigmoid, x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x)), 3),
      MATH_C_ROW(sin, 3),
      MATH_C_ROW(cos, 3),
      MATH_C_ROW(tan, 4),
      MATH_C_ROW(asin, 4),
      MATH_C_ROW(acos, 4),
      MATH_C_ROW(atan, 4),
      MATH_C_ROW(sinh, 4),
      MATH_C_ROW(cosh, 4),
      MATH_C_ROW(asinh, 4),
      MATH_ROW(acosh, std::acosh(x < 0 ? 0 : x), 4),  // musl has no NaN for some negative numbers
      MATH_C_ROW(atanh, 4),
      MATH_C_ROW(exp2, 4),
      MATH_ROW(exp10, std::pow(W{10}, x), 4),
      MATH_C_ROW(expm1, 4),
      MATH_C_ROW(log2, 4),
      MATH_C_ROW(log10, 4),
      MATH_C_ROW(log1p, 4),
      MATH_ROW(rsqrt, 1 / std::sqrt(x), 4),
      MATH_C_ROW(cbrt, 4),
      MATH_C_ROW(erfc, 8),
      MATH_C_ROW(tgamma, 8),
      MATH_C_ROW(lgamma, 8, sizeof(T) == 4 ? 0 : 16),
      MATH_ROW(softplus, std::max(x, W{0}) + std::log1p(std::exp(-std::abs(x))), 4),
      MATH_ROW(normal_cdf, std::erfc(-x / std::sqrt(W{2})) / 2, 4, 0.5),
      MATH_C_ROW(floor, 0),
      MATH_C_ROW(ceil, 0),
      MATH_C_ROW(trunc, 0),
      MATH_C_ROW(round, 0),
      MATH_ROW(roundeven, std::nearbyint(x), 0),
      MATH_C_ROW(logb, 0),
      MATH_ROW(fractional_part, std::modf(x, &x), 0),
      MATH_ROW(frexp_fraction, fraction_of(x), 0),
  };
}

#undef MATH_C_ROW
#undef MATH_ROW

}  // namespace math_table
