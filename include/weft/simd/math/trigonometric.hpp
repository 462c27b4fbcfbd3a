#pragma once

#include "weft/simd/math/fits.hpp"
#include "weft/simd/math/parts.hpp"

namespace weft::simd::inline WEFT_ISA {

/// `x = turns * pi / 2 + rest`. The `huge` lanes would need more digits of pi, and go to the C library.
template <FloatPack P>
struct QuarterTurns {
  typename BitsOf<P>::Raw turns;
  P rest;
  typename P::Truth huge;
};

/// For x >= 0.
template <FloatPack P>
WEFT_INLINE QuarterTurns<P> quarter_turns(P x) {
  const SmallInteger<P> n = round_product(x, 2 / pi);
  P rest;
  if constexpr (has_fma && is_single<P>) {
    rest = subtract_multiple(x, n.value, 0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50);
  } else if constexpr (has_fma) {
    rest = subtract_multiple(x, n.value, 0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110);
  } else if constexpr (is_single<P>) {
    const auto subtract = [](auto wide, auto count) WEFT_INLINE_LAMBDA {
      return subtract_multiple(wide, count, 0x1.921fb544p+0, 0x1.0b4611a626331p-34);
    };
    rest = in_double(subtract, x, n.value);
  } else {
    rest = subtract_multiple(x, n.value, 0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69);
  }
  return {n.low_bits(), rest, x > (has_fma ? per_type<P>(0x1p20, 0x1p36) : per_type<P>(0x1p18, 0x1p20))};
}

/// sin(turns * pi / 2 + rest).
template <FloatPack P>
WEFT_INLINE P sine_of_turns(typename BitsOf<P>::Raw turns, P rest) {
  using Fit = Fits<typename P::Value>;
  const P square = rest * rest;
  const P sine = mul_add(rest * square, horner(square, Fit::sin), rest);
  const P cosine = mul_add(square, horner(square, Fit::cos), like<P>(1));
  const P second_half = from_bits<P>(turns << (8 * sizeof(typename P::Value) - 2));
  return flip_sign(select(P::Truth::of((turns & 1U) != 0), cosine, sine), second_half);
}

template <FloatPack P>
WEFT_INLINE P sin(P x) {
  const auto [turns, rest, huge] = quarter_turns(abs(x));
  const auto scalar = [](double value) { return __builtin_sin(value); };
  return patch_lanes(huge, flip_sign(sine_of_turns(turns, rest), x), scalar, x);
}

template <FloatPack P>
WEFT_INLINE P cos(P x) {
  const auto [turns, rest, huge] = quarter_turns(abs(x));
  const auto scalar = [](double value) { return __builtin_cos(value); };
  return patch_lanes(huge, sine_of_turns(turns + 1U, rest), scalar, x);
}

template <FloatPack P>
WEFT_INLINE P tan(P x) {
  const auto [turns, rest, huge] = quarter_turns(abs(x));
  const P tangent = odd_series(rest, Fits<typename P::Value>::tan);
  const P result = select(P::Truth::of((turns & 1U) != 0), like<P>(-1) / tangent, tangent);
  const auto scalar = [](double value) { return __builtin_tan(value); };
  return patch_lanes(huge, flip_sign(result, x), scalar, x);
}

template <FloatPack P>
WEFT_INLINE P asin(P x) {
  // Above 1/2 it is pi / 2 - 2 asin(sqrt((1 - x) / 2)).
  const P half = like<P>(0.5);
  const P size = abs(x);
  const auto small = size < half;
  const P square = select(small, size * size, mul_add(size, -half, half));
  const P reduced = select(small, size, sqrt(square));
  const P angle = mul_add(reduced * square, horner(square, Fits<typename P::Value>::asin), reduced);
  return flip_sign(select(small, angle, mul_add(angle, like<P>(-2), like<P>(pi / 2))), x);
}

template <FloatPack P>
WEFT_INLINE P acos(P x) {
  const P size = abs(x);
  const P angle = sqrt(like<P>(1) - size) * mul_add(horner(size, Fits<typename P::Value>::acos), size, like<P>(pi / 2));
  return select(x < P{}, like<P>(pi) - angle, angle);
}

/// The angle of a slope in [0, 1], or where `steep`, of its inverse.
template <FloatPack P>
WEFT_INLINE P angle_of_slope(P slope, typename P::Truth steep) {
  const P angle = odd_series(slope, Fits<typename P::Value>::atan);
  return select(steep, like<P>(pi / 2) - angle, angle);
}

template <FloatPack P>
WEFT_INLINE P atan(P x) {
  const P size = abs(x);
  const auto steep = size > like<P>(1);
  return flip_sign(angle_of_slope(select(steep, like<P>(1) / size, size), steep), x);
}

template <FloatPack P>
WEFT_INLINE P atan2(P y, P x) {
  const P rise = abs(y);
  const P run = abs(x);
  const auto steep = rise > run;
  const P slope = select(steep, run, rise) / select(steep, rise, run);
  const P equal_slope = select(rise == P{}, P{}, like<P>(1));  // also for 0 / 0 and inf / inf
  const P angle = angle_of_slope(select(rise == run, equal_slope, slope), steep);
  return flip_sign(select(has_sign_bit(x), like<P>(pi) - angle, angle), y);
}

}  // namespace weft::simd::inline WEFT_ISA
