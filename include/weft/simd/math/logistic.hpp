#pragma once

#include "weft/simd/exp.hpp"
#include "weft/simd/math/exponential.hpp"
#include "weft/simd/math/fits.hpp"
#include "weft/simd/math/parts.hpp"

// With x = n ln 2 + r and t = tanh(r / 2), e^x is 2^n (1 + t) / (1 - t). That quotient merges with the one in tanh and
// sigmoid, and t needs half the terms that e^r would.

namespace weft::simd::inline WEFT_ISA {

/// A table takes the place of the power, which saves two instructions in fifteen: tanh(a + r) is
/// (c tanh a + r) / (c + r tanh a), where c = r / tanh r.
template <FloatPack P>
WEFT_INLINE P tanh_by_table(P x) {
  const P shift = like<P>(rounding_shift<float>);
  x = at_most(at_least(x, like<P>(-15 * tanh_step)), like<P>(15 * tanh_step));
  const P shifted = barrier(mul_add(x, like<P>(1 / tanh_step), shift));
  const P r = subtract_multiple(x, barrier(shifted - shift), tanh_step);
  const P square = r * r;
  const P c = mul_add(square, horner(square, Fits<float>::wide_coth), like<P>(1));
  const P nearest = pick_among(tanh_at_steps, shifted);
  return mul_add(nearest, c, r) / mul_add(nearest, r, c);
}

template <FloatPack P>
WEFT_INLINE P tanh(P x) {
  if constexpr (pickable<P> == 32) return tanh_by_table(x);
  const P one = like<P>(1);
  const P bound = per_type<P>(10, 20);
  x = at_most(at_least(x, -bound), bound);
  const SmallInteger<P> n = round_product(x, 2 / ln2);
  P t;
  if constexpr (is_single<P> && has_fma) {  // the result flattens faster than the error of a short ln 2 grows
    const P r = subtract_multiple(x, n.value, ln2 / 2);
    const P minus_square = mul_add(r, -r, P{});  // unlike a plain product, it leads to t = -0.0 for r = -0.0
    constexpr const auto& fit = Fits<float>::short_tanh;
    t = mul_add(r * minus_square, polynomial(minus_square, -fit[0], fit[1]), r);
  } else {
    const P r = subtract_multiple(x, n.value, ln2_high<P> / 2, ln2_low<P> / 2);
    t = copysign(odd_series(r, Fits<typename P::Value>::tanh), r);
  }
  const P below = -barrier(one - n.power_of_two());  // -0.0 for n = 0, which keeps the sign of a zero x
  const P above = barrier(one + n.power_of_two());
  return mul_add(above, t, below) / mul_add(below, t, above);
}

template <FloatPack P>
WEFT_INLINE P sigmoid(P x) {
  x = at_most(at_least(x, per_type<P>(-105, -747)), per_type<P>(20, 40));
  const auto n = round_product<64>(x, 1 / ln2);
  const P r = subtract_ln2(x, n.value);
  const P square = r * r;
  const P r_over_t = mul_add(square, horner(square, Fits<typename P::Value>::coth), like<P>(2));
  if constexpr (has_scaling) {
    const P rising = scale_by_power_of_two(r_over_t + r, n.value);
    return rising / (rising + barrier(r_over_t - r));
  } else {  // both sides times 2^64, so that the power is a normal number
    const P rising = (r_over_t + r) * n.power_of_two();
    return rising / mul_add(barrier(r_over_t - r), like<P>(0x1p64), rising);
  }
}

/// ln(1 + e^x).
template <FloatPack P>
WEFT_INLINE P softplus(P x) {
  const P small = exp_below_peak(-abs(x));
  return at_least(x, P{}) + mul_add(small * small, horner(small, Fits<typename P::Value>::wide_log1p), small);
}

}  // namespace weft::simd::inline WEFT_ISA
