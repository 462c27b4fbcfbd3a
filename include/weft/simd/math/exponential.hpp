#pragma once

#include "weft/simd/math/exact.hpp"
#include "weft/simd/math/fits.hpp"
#include "weft/simd/math/parts.hpp"

// The relatives of exp.

namespace weft::simd::inline WEFT_ISA {

template <FloatPack P>
WEFT_INLINE P subtract_ln2(P x, P n) {
  return subtract_multiple(x, n, ln2_high<P>, ln2_low<P>);
}

/// 2^x, for `|x|` up to twice the exponent range.
template <FloatPack P, std::size_t Terms>
WEFT_INLINE P exp2_of_bounded(P x, const typename P::Value (&fit)[Terms]) {
  const P n = round_small(x).value;
  const P r = x - n;
  return scale_by_power_of_two(mul_add(horner(r, fit), r, like<P>(1)), n);
}

template <FloatPack P>
WEFT_INLINE P exp2(P x) {
  const P bound = per_type<P>(160, 1100);
  return exp2_of_bounded(at_most(at_least(x, -bound), bound), Fits<typename P::Value>::exp2);
}

/// `e^x * 2^power` within one ulp, so a result that the type can hold is exact. The power is whole and at most 100.
template <FloatPack P>
WEFT_INLINE P exp_of_twofold(Twofold<P> x, P power) {
  const P bound = per_type<P>(110, 900);
  const P high = at_most(at_least(x.high, -bound), bound);
  const P n = round_product(high, 1 / ln2).value;
  const P low = select(abs(x.high) < bound, x.low, P{});
  const auto [r, r_low] = ordered_sum(subtract_multiple(high, n, ln2_high<P>), subtract_multiple(low, n, ln2_low<P>));
  const auto [linear, linear_low] = ordered_sum(like<P>(1), r);
  const P rest = mul_add(r * r, horner(r, Fits<typename P::Value>::expm1), mul_add(r_low, linear, linear_low));
  return scale_by_power_of_two(linear + barrier(rest), n + power);
}

template <FloatPack P>
WEFT_INLINE P exp10(P x) {
  const auto [high, low] = exact_product(x, like<P>(2.302585092994046));
  return exp_of_twofold<P>({high, mul_add(x, per_type<P>(-3.1975436520781386e-8, -2.1707562233822494e-16), low)}, P{});
}

/// Under this size, x^2 is lost beside x.
template <FloatPack P>
WEFT_INLINE auto is_tiny(P x) {
  return abs(x) < per_type<P>(0x1p-25, 0x1p-54);
}

template <FloatPack P>
WEFT_INLINE P expm1(P x) {
  const P bounded = at_most(at_least(x, like<P>(-40)), per_type<P>(89, 710));
  const SmallInteger<P> n = round_product(bounded, 1 / ln2);
  const P r = subtract_ln2(bounded, n.value);
  const P near_zero = mul_add(r * r, horner(r, Fits<typename P::Value>::expm1), r);
  // Half the result comes first, since 2^n itself may overflow.
  const P half_power = SmallInteger<P>::from_shifted(n.shifted - like<P>(1)).power_of_two();
  const P half = barrier(mul_add(half_power, near_zero, barrier(half_power - like<P>(0.5))));
  return select(is_tiny(x), x, half + half);
}

/// `(e^x + sign * e^-x) / 2` for x >= 0, by the addition theorem on x = n ln 2 + r.
template <FloatPack P>
WEFT_INLINE P hyperbolic(P x, P sign) {
  using Fit = Fits<typename P::Value>;
  x = at_most(x, per_type<P>(89.6, 710.6));
  const P n = round_product(x, 1 / ln2).value;
  const P r = subtract_ln2(x, n);
  // Half the result comes first, since 2^(n - 1) may overflow.
  const P rising = round_small(barrier(n - like<P>(2))).power_of_two();
  const P falling = flip_sign(round_small(barrier(like<P>(-2) - at_most(n, like<P>(60)))).power_of_two(), sign);
  const P even = barrier(rising + falling);
  const P square = r * r;
  const P rest =
      mul_add(barrier(rising - falling), odd_series(r, Fit::sinh), even * (square * horner(square, Fit::cosh)));
  const P half = barrier(even + rest);
  return half + half;
}

template <FloatPack P>
WEFT_INLINE P sinh(P x) {
  return select(is_tiny(x), x, flip_sign(hyperbolic(abs(x), like<P>(-1)), x));
}

template <FloatPack P>
WEFT_INLINE P cosh(P x) {
  return hyperbolic(abs(x), like<P>(1));
}

}  // namespace weft::simd::inline WEFT_ISA
