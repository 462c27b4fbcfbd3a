#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include "weft/simd/math/exact.hpp"
#include "weft/simd/math/exponential.hpp"
#include "weft/simd/math/fits.hpp"
#include "weft/simd/math/log.hpp"
#include "weft/simd/math/parts.hpp"
#include "weft/simd/math/rounding.hpp"

namespace weft::simd::inline WEFT_ISA {

/// e^(y ln x). The product multiplies the logarithm's error by up to 745, so that carries extra digits.
template <FloatPack P>
WEFT_INLINE P power_of_magnitude(P x, P y) {
  if constexpr (is_single<P>) {
    const auto power = []<class Wide>(Wide f, Wide exponent, Wide times) WEFT_INLINE_LAMBDA {
      const Wide s = f / (f + like<Wide>(2));
      const Wide square = s * s;
      const Wide log_over_s = mul_add(square, horner(square, Fits<double>::short_atanh), like<Wide>(2));
      const Wide product = mul_add(s * like<Wide>(1 / ln2), log_over_s, exponent) * times;
      return exp2_of_bounded(at_most(at_least(product, like<Wide>(-200)), like<Wide>(200)), Fits<double>::short_exp2);
    };
    const auto [mantissa, exponent] = factor(x);
    return in_double(power, mantissa - like<P>(1), exponent, y);
  } else {
    const Twofold<P> logarithm = log_as_twofold(x);
    const auto [high, low] = exact_product(logarithm.high, y);
    return exp_of_twofold<P>({high, mul_add(logarithm.low, y, low)}, P{});
  }
}

template <FloatPack P>
WEFT_INLINE P pow(P x, P y) {
  const P one = like<P>(1);
  if (!any_true(y != like<P>(2))) return x * x;
  const P half = y * like<P>(0.5);
  const auto whole = trunc(y) == y;
  const auto odd = whole & (trunc(half) != half);
  P result = select((abs(x) == one) | (y == P{}), one, power_of_magnitude(abs(x), y));
  result = select(odd, flip_sign(result, x), result);
  result = select((x < P{}) & (x > -infinity<P>()) & (!whole), not_a_number<P>(), result);
  return select(y == like<P>(2), x * x, result);
}

/// Wraps. A negative power is 0, except of 1 and -1.
template <std::integral T, std::size_t N>
WEFT_INLINE Pack<T, N> pow(Pack<T, N> base, Pack<T, N> exponent) {
  using P = Pack<T, N>;
  P result = like<P>(1);
  if constexpr (std::is_signed_v<T>) {
    result = select((exponent < P{}) & (abs(base) != result), P{}, result);
    exponent = select(exponent < P{}, P{exponent.raw & 1}, exponent);
  }
  for (; any_true(exponent != P{}); exponent.raw >>= 1) {
    result = select(P{exponent.raw & 1} != P{}, result * base, result);
    base = base * base;
  }
  return result;
}

}  // namespace weft::simd::inline WEFT_ISA
