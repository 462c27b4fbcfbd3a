#pragma once

#include "weft/simd/math/parts.hpp"

// Rounding to whole numbers. Every result keeps its argument's sign, zero too.

namespace weft::simd::inline WEFT_ISA {

#if defined(__aarch64__) || defined(__SSE4_1__)

#ifdef __aarch64__  // xsimd rounds through integers there, and loses the sign of -0.0
#define WEFT_ROUND_BATCH(xsimd_name, neon_name)     \
  if constexpr (is_single<P>) {                     \
    return decltype(batch)(neon_name##_f32(batch)); \
  } else {                                          \
    return decltype(batch)(neon_name##_f64(batch)); \
  }
#else
#define WEFT_ROUND_BATCH(xsimd_name, neon_name) return xsimd::xsimd_name(batch);
#endif

#define WEFT_ROUNDING(name, xsimd_name, neon_name)                                                      \
  template <FloatPack P>                                                                                \
  WEFT_INLINE P name(P x) {                                                                             \
    return via_xsimd([](auto batch) WEFT_INLINE_LAMBDA { WEFT_ROUND_BATCH(xsimd_name, neon_name) }, x); \
  }
WEFT_ROUNDING(roundeven, nearbyint, vrndnq)
WEFT_ROUNDING(floor, floor, vrndmq)
WEFT_ROUNDING(ceil, ceil, vrndpq)
WEFT_ROUNDING(trunc, trunc, vrndq)
#undef WEFT_ROUNDING
#undef WEFT_ROUND_BATCH

#else

template <FloatPack P>
WEFT_INLINE P roundeven(P x) {
  const P all_whole = per_type<P>(0x1p23, 0x1p52);
  const P shift = select(abs(x) < all_whole, all_whole, P{});
  return flip_sign(barrier(abs(x) + shift) - shift, x);
}

template <FloatPack P>
WEFT_INLINE P floor(P x) {
  const P nearest = roundeven(x);
  return nearest - select(nearest > x, like<P>(1), P{});
}

template <FloatPack P>
WEFT_INLINE P ceil(P x) {
  return -floor(-x);
}

template <FloatPack P>
WEFT_INLINE P trunc(P x) {
  return flip_sign(floor(abs(x)), x);
}

#endif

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
