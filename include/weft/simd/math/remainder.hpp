#pragma once

#include "weft/simd/math/exact.hpp"
#include "weft/simd/math/parts.hpp"
#include "weft/simd/math/rounding.hpp"

namespace weft::simd::inline WEFT_ISA {

struct ScalarFmod {
  float operator()(float x, float y) const { return __builtin_fmodf(x, y); }
  double operator()(double x, double y) const { return __builtin_fmod(x, y); }
};

/// Exact, with the sign of x. Only a quotient with more digits than the type goes to the C library.
template <FloatPack P>
WEFT_INLINE P fmod(P x, P y) {
  const P a = abs(x);
  const P b = abs(y);
  const P quotient = trunc(a / b);
  auto rare = (quotient >= per_type<P>(0x1p24, 0x1p53)) & (b > P{});
  P rest;
  if constexpr (has_fma) {
    rest = mul_add(-quotient, b, a);
  } else {
    const auto [high, low] = exact_product(quotient, b);
    rest = barrier(a - high) - low;
    rare = rare | (a > per_type<P>(0x1p110, 0x1p990));
  }
  rest = select(rest < P{}, rest + b, rest);  // the division may have rounded up to a whole number
  return patch_lanes(rare, select(a < b, x, flip_sign(rest, x)), ScalarFmod{}, x, y);
}

/// `x - n y` for the nearest whole n, the even one on a tie.
template <FloatPack P>
WEFT_INLINE P remainder(P x, P y) {
  const P b = abs(y);
  const P even_rest = fmod(abs(x), b + b);
  const P odd_rest = barrier(even_rest - b);
  const P rounded_up = select(odd_rest + odd_rest >= b, odd_rest - b, odd_rest);
  return flip_sign(select(even_rest + even_rest > b, rounded_up, even_rest), x);
}

}  // namespace weft::simd::inline WEFT_ISA
