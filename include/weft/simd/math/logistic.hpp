#pragma once

#include "weft/simd/math/fits.hpp"
#include "weft/simd/math/parts.hpp"

// With x = n ln 2 / 2 + r and t = tanh r, e^2x is 2^n (1 + t) / (1 - t). That quotient merges with the one in tanh and
// sigmoid, and t needs half the terms that e^r would.

namespace weft::simd::inline WEFT_ISA {

inline constexpr double two_over_ln2 = 2.8853900817779268;

/// `x - n ln 2 / 2`.
template <FloatPack P>
WEFT_INLINE P subtract_half_ln2(P x, P n) {
  if constexpr (is_single<P>) return subtract_multiple(x, n, 0x1.62e4p-2, 7.143034101547086e-7);
  return subtract_multiple(x, n, 0x1.62e42feep-2, 9.541074646352939e-11);
}

template <FloatPack P>
WEFT_INLINE P tanh(P x) {
  const P size = at_most(abs(x), per_type<P>(10, 20));
  const Rounded<P> n = round_product(size, two_over_ln2);
  P t;
  if constexpr (is_single<P> && has_fma) {  // the result flattens faster than the error of a short ln 2 grows
    t = odd_series(subtract_multiple(size, n.value, 0.34657359027997264), Fits<float>::short_tanh);
  } else {
    t = odd_series(subtract_half_ln2(size, n.value), Fits<typename P::Value>::tanh);
  }
  const P below = barrier(n.power_of_two() - like<P>(1));
  const P above = barrier(n.power_of_two() + like<P>(1));
  return flip_sign(mul_add(above, t, below) / mul_add(below, t, above), x);
}

/// sigmoid(2 x).
template <FloatPack P>
WEFT_INLINE P sigmoid_of_twice(P x) {
  x = at_most(at_least(x, per_type<P>(-53, -374)), per_type<P>(10, 20));
  const P n = round_product(x, two_over_ln2).value;
  const P r = subtract_half_ln2(x, n);
  const P power = scale_by_power_of_two(like<P>(1), n);
  P t;
  if constexpr (is_single<P> && has_fma) {
    t = odd_series(r, Fits<float>::short_tanh);
  } else {
    t = odd_series(r, Fits<typename P::Value>::tanh);
  }
  const P rising = mul_add(power, t, power);
  return rising / (barrier(rising - t) + like<P>(1));
}

template <FloatPack P>
WEFT_INLINE P sigmoid(P x) {
  return sigmoid_of_twice(x * like<P>(0.5));
}

}  // namespace weft::simd::inline WEFT_ISA
