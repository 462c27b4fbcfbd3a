#pragma once

#include "weft/simd/math/parts.hpp"

// Rounding to whole numbers. Every result keeps its argument's sign, zero too.

namespace weft::simd::inline WEFT_ISA {

#if defined(__SSE4_1__) || defined(__aarch64__)
inline constexpr bool has_rounding = true;
#else
inline constexpr bool has_rounding = false;
#endif

/// Ties go to even.
template <FloatPack P>
WEFT_INLINE P roundeven(P x) {
  if constexpr (has_rounding) {
    return via_xsimd([](auto batch) WEFT_INLINE_LAMBDA { return xsimd::nearbyint(batch); }, x);
  } else {
    const P all_whole = per_type<P>(0x1p23, 0x1p52);
    const P shift = select(abs(x) < all_whole, all_whole, P{});
    return flip_sign(barrier(abs(x) + shift) - shift, x);
  }
}

template <FloatPack P>
WEFT_INLINE P floor(P x) {
  if constexpr (has_rounding) {
    return via_xsimd([](auto batch) WEFT_INLINE_LAMBDA { return xsimd::floor(batch); }, x);
  } else {
    const P nearest = roundeven(x);
    return nearest - select(nearest > x, like<P>(1), P{});
  }
}

template <FloatPack P>
WEFT_INLINE P ceil(P x) {
  if constexpr (has_rounding) {
    return via_xsimd([](auto batch) WEFT_INLINE_LAMBDA { return xsimd::ceil(batch); }, x);
  } else {
    return -floor(-x);
  }
}

template <FloatPack P>
WEFT_INLINE P trunc(P x) {
  if constexpr (has_rounding) {
    return via_xsimd([](auto batch) WEFT_INLINE_LAMBDA { return xsimd::trunc(batch); }, x);
  } else {
    return flip_sign(floor(abs(x)), x);
  }
}

/// Ties go away from zero. Adding a whole half would carry the number just under it up to 1.
template <FloatPack P>
WEFT_INLINE P round(P x) {
  return trunc(x + flip_sign(per_type<P>(0.5 - 0x1p-25, 0.5 - 0x1p-54), x));
}

/// What `trunc` drops.
template <FloatPack P>
WEFT_INLINE P fractional_part(P x) {
  return copysign(select(abs(x) == infinity<P>(), P{}, x - trunc(x)), x);
}

}  // namespace weft::simd::inline WEFT_ISA
