#pragma once

#include "weft/simd/math/exact.hpp"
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
  return mul_add(exponent, like<P>(ln2), log1p_near_zero(barrier(mantissa - like<P>(1))));
}

/// ln x to about 65 bits, for double lanes.
template <FloatPack P>
WEFT_INLINE Twofold<P> log_as_twofold(P x) {
  const P one = like<P>(1);
  const auto [mantissa, exponent] = factor(x);
  // ln(1 + f) is 2 s + 2 s^3 / 3 + ..., where s = f / (2 + f). Those two terms need twice the precision.
  const P f = barrier(mantissa - one);
  const Twofold<P> divisor = ordered_sum(like<P>(2), f);
  const P s = barrier(f / divisor.high);
  const Twofold<P> back = exact_product(s, divisor.high);
  const P twice_s_low = mul_add(-s, divisor.low, barrier(f - back.high) - back.low) * (one - s);
  const auto [z, z_low] = exact_product(s, s);
  const auto [cube, cube_low] = exact_product(z, s);
  const Twofold<P> second = exact_product(cube, like<P>(2.0 / 3));
  P rest = mul_add(mul_add(z_low, s, cube_low), like<P>(2.0 / 3), second.low);
  rest = mul_add(twice_s_low, mul_add(z, z + one, one), rest);
  rest = mul_add(cube, mul_add(z, horner(z, Fits<double>::long_atanh), like<P>(0x1p-53 / 3)), rest);

  const Twofold<P> leading = ordered_sum(exponent * like<P>(ln2_high<P>), s + s);
  const Twofold<P> sum = ordered_sum(leading.high, second.high);
  const auto [high, low] = ordered_sum(sum.high, mul_add(exponent, like<P>(ln2_low<P>), leading.low + sum.low + rest));
  return {select(abs(exponent) < infinity<P>(), high, exponent), low};
}

template <FloatPack P>
WEFT_INLINE P log2(P x) {
  const auto [mantissa, exponent] = factor(x);
  return mul_add(log1p_near_zero(barrier(mantissa - like<P>(1))), like<P>(1 / ln2), exponent);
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
  return copysign(mul_add(exponent, like<P>(ln2), log1p_near_zero(f)), x);
}

// Past `huge_argument`, x + sqrt(x^2 + 1) and x + sqrt(x^2 - 1) are 2 x, and x^2 might overflow.
inline constexpr double huge_argument = 0x1p60;

template <FloatPack P>
WEFT_INLINE P asinh(P x) {
  const P one = like<P>(1);
  const P size = abs(x);
  const auto huge = size > like<P>(huge_argument);
  const P excess = size * size / (one + sqrt(mul_add(size, size, one)));
  return flip_sign(log1p(size + select(huge, P{}, excess)) + select(huge, like<P>(ln2), P{}), x);
}

template <FloatPack P>
WEFT_INLINE P acosh(P x) {
  const P t = barrier(x - like<P>(1));
  const auto huge = x > like<P>(huge_argument);
  const P result = log1p(t + select(huge, P{}, sqrt(mul_add(t, t, t + t)))) + select(huge, like<P>(ln2), P{});
  return select(t < P{}, not_a_number<P>(), result);
}

template <FloatPack P>
WEFT_INLINE P atanh(P x) {
  const P size = abs(x);
  const P result = log1p((size + size) / (like<P>(1) - size)) * like<P>(0.5);
  return select(size > like<P>(1), not_a_number<P>(), flip_sign(result, x));
}

}  // namespace weft::simd::inline WEFT_ISA
