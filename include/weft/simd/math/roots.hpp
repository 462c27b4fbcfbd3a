#pragma once

#include "weft/simd/math/fits.hpp"
#include "weft/simd/math/log.hpp"
#include "weft/simd/math/parts.hpp"

namespace weft::simd::inline WEFT_ISA {

template <FloatPack P>
WEFT_INLINE P rsqrt(P x) {
  if constexpr (is_single<P> && vector_bytes == 64) {  // one Newton step from 14 bits
    const P guess =
        on_whole_register(x, [](auto raw) WEFT_INLINE_LAMBDA { return _mm512_maskz_rsqrt14_ps(0xFFFF, raw); });
    const P error = mul_add(x * guess, -guess, like<P>(1));
    return select(is_nan(error), guess, mul_add(guess * like<P>(0.5), error, guess));
  } else {
    return like<P>(1) / sqrt(x);
  }
}

template <FloatPack P>
WEFT_INLINE P cbrt(P x) {
  const auto [mantissa, exponent] = factor(abs(x));
  const SmallInteger<P> third = round_product(exponent, 1.0 / 3);
  const P reduced = mantissa * round_small(subtract_multiple(exponent, third.value, 3.0)).power_of_two();
  const auto newton_step = [&](P root) WEFT_INLINE_LAMBDA {
    return mul_add(reduced / (root * root) - root, like<P>(1.0 / 3), root);
  };
  P root = newton_step(horner(reduced - like<P>(1), Fits<typename P::Value>::cbrt));
  if constexpr (!is_single<P>) root = newton_step(root);
  return select(abs(exponent) < infinity<P>(), flip_sign(root * third.power_of_two(), x), x);
}

template <FloatPack P>
WEFT_INLINE P hypot(P x, P y) {
  // Scaling by a power of two keeps the squares in range.
  const P large = per_type<P>(0x1p40, 0x1p400);
  const P up = per_type<P>(0x1p90, 0x1p600);
  const P one = like<P>(1);
  const P size = abs(x) + abs(y);
  const P scale = select(size > large, one / up, select(size < one / large, up, one));
  const P unscale = select(size > large, up, select(size < one / large, one / up, one));
  const P a = x * scale;
  const P b = y * scale;
  return select((abs(x) == infinity<P>()) | (abs(y) == infinity<P>()), infinity<P>(),
                sqrt(mul_add(a, a, b * b)) * unscale);
}

}  // namespace weft::simd::inline WEFT_ISA
