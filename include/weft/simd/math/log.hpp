#pragma once

#include "weft/simd/math/fits.hpp"
#include "weft/simd/math/parts.hpp"

namespace weft::simd::inline WEFT_ISA {

/// `mantissa * 2^exponent`, with the mantissa in [3/4, 3/2).
template <FloatPack P>
struct Factored {
  P mantissa;
  P exponent;
};

// g++ 12 wrongly reports the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

/// The exponent of 0 is -inf and that of inf is inf. For a NaN or a negative number it is NaN.
template <FloatPack P>
WEFT_INLINE Factored<P> factor(P x) {
#if WEFT_VECTOR_BYTES == 64
  const auto exponent_of = [](auto raw) WEFT_INLINE_LAMBDA {
    if constexpr (is_single<P>) {
      return _mm512_getexp_ps(raw);
    } else {
      return _mm512_getexp_pd(raw);
    }
  };
  const P mantissa = on_whole_register(x, [](auto raw) WEFT_INLINE_LAMBDA {
    constexpr auto positive_or_nan = static_cast<_MM_MANTISSA_SIGN_ENUM>(_MM_MANT_SIGN_zero | _MM_MANT_SIGN_nan);
    if constexpr (is_single<P>) {
      return _mm512_maskz_getmant_ps(0xFFFF, raw, _MM_MANT_NORM_p75_1p5, positive_or_nan);
    } else {
      return _mm512_maskz_getmant_pd(0xFF, raw, _MM_MANT_NORM_p75_1p5, positive_or_nan);
    }
  });
  return {mantissa, on_whole_register(x, exponent_of) - on_whole_register(mantissa, exponent_of)};
#else
  const auto subnormal = x < like<P>((LimitsOf<P>::min)());
  const auto bits = raw_bits(x * select(subnormal, like<P>(0x1p60), like<P>(1)));
  const auto biased = (bits + (raw_bits(like<P>(1)) - raw_bits(like<P>(0.75)))) >> mantissa_bits<P>;
  const P shift = like<P>(rounding_shift<typename P::Value>);
  const P bias = shift + like<P>(exponent_bias<P>);
  const P exponent = from_bits<P>(raw_bits(shift) + biased) - select(subnormal, bias + like<P>(60), bias);
  const P special = select(x == P{}, -infinity<P>(), select(x < P{}, not_a_number<P>(), x));
  return {from_bits<P>(bits - ((biased - exponent_bias<P>) << mantissa_bits<P>)),
          select((x > P{}) & (x < infinity<P>()), exponent, special)};
#endif
}

#pragma GCC diagnostic pop

/// ln(1 + f), for f in [-1/4, 1/2].
template <FloatPack P>
WEFT_INLINE P log1p_near_zero(P f) {
  if constexpr (is_single<P>) {
    return mul_add(f * f, horner(f, Fits<float>::log1p), f);
  } else {  // it is 2 atanh s, and 2 s is f - s f
    const P s = f / (f + like<P>(2));
    const P square = s * s;
    return mul_add(s, mul_add(square, horner(square, Fits<double>::atanh), -f), f);
  }
}

template <FloatPack P>
WEFT_INLINE P log(P x) {
  const auto [mantissa, exponent] = factor(x);
  return mul_add(exponent, like<P>(0.6931471805599453), log1p_near_zero(barrier(mantissa - like<P>(1))));
}

template <FloatPack P>
WEFT_INLINE P log2(P x) {
  const auto [mantissa, exponent] = factor(x);
  return mul_add(log1p_near_zero(barrier(mantissa - like<P>(1))), like<P>(1.4426950408889634), exponent);
}

/// log10(2) comes in two parts, so that powers of ten give whole numbers.
template <FloatPack P>
WEFT_INLINE P log10(P x) {
  const auto [mantissa, exponent] = factor(x);
  const P rest = mul_add(log1p_near_zero(barrier(mantissa - like<P>(1))), like<P>(0.4342944819032518),
                         exponent * like<P>(4.605038981195214e-6));
  return mul_add(exponent, like<P>(0x1.344p-2), barrier(rest));
}

template <FloatPack P>
WEFT_INLINE P log1p(P x) {
  const P sum = barrier(x + like<P>(1));
  const auto [mantissa, exponent] = factor(sum);
  // What the sum lost, scaled like the mantissa. It no longer matters where the bounds bite.
  const P lost = barrier(at_most(x, like<P>(0x1p60)) - barrier(at_most(sum, like<P>(0x1p60)) - like<P>(1)));
  const P scale = round_small(-at_least(at_most(exponent, like<P>(60)), like<P>(-60))).power_of_two();
  const P f = mul_add(lost, scale, barrier(mantissa - like<P>(1)));
  return copysign(mul_add(exponent, like<P>(0.6931471805599453), log1p_near_zero(f)), x);
}

}  // namespace weft::simd::inline WEFT_ISA
