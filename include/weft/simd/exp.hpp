#pragma once

#include <concepts>
#include <cstddef>

#include "weft/simd/native.hpp"
#include "weft/simd/pack.hpp"

namespace weft::simd::inline WEFT_ISA {

/// `first + x * (second + x * (...))`.
template <class P, class... Rest>
WEFT_INLINE P polynomial(P x, double first, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return like<P>(first);
  } else {
    return mul_add(polynomial(x, rest...), x, like<P>(first));
  }
}

/// `factor * e^r` for `|r| <= ln 2 / 2`, as a minimax polynomial. The factor is a power of two.
template <class P>
WEFT_INLINE P exp_near_zero(P r, double factor = 1) {
  const auto scaled = [=](auto... terms) WEFT_INLINE_LAMBDA { return polynomial(r, factor * terms...); };
  if constexpr (sizeof(typename P::Value) == 8) {
    return scaled(1.0, 1.0, 0.5000000000000011, 0.1666666666666641, 0.04166666666652971, 0.00833333333349498,
                  0.0013888888943763633, 0.00019841269505784307, 2.4801492946079608e-05, 2.755758678562491e-06,
                  2.763030743997752e-07, 2.5000026619894902e-08);
  } else if constexpr (has_fma) {
    return scaled(1.0, 0.9999997062885136, 0.4999914781784873, 0.1666763820133404, 0.041898161838849604,
                  0.008290267481520267);
  } else {  // one more term makes up for the extra roundings
    return scaled(1.0, 1.0, 0.4999999343160758, 0.16666520393966203, 0.04166839088825949, 0.008368745580669306,
                  0.001381453517142298);
  }
}

/// e^x over the whole range, subnormal results included; xsimd's own overflows early and flushes them to zero.
/// With x = n ln 2 + r, it is 2^n e^r. If x is known to be `NotPositive`, the same bits take less time.
template <bool NotPositive = false, std::floating_point T, std::size_t N>
WEFT_INLINE Pack<T, N> exp(Pack<T, N> x) {
  using P = Pack<T, N>;
  constexpr bool single = sizeof(T) == 4;
  x = at_least(x, like<P>(single ? -105 : -747));
  if constexpr (!NotPositive) x = at_most(x, like<P>(single ? 89 : 710));

  // The barriers keep -ffast-math from cancelling the shift, and from joining the two parts of ln 2.
  const P shift = like<P>(NotPositive ? rounding_shift<T> + (single ? 127 : 1023) + 64 : power_shift<T>);
  const P shifted = barrier(mul_add(x, like<P>(1.4426950408889634), shift));
  const P n = barrier(shifted - shift);
  const P coarse = barrier(mul_add(n, like<P>(single ? -0x1.62e4p-1 : -0x1.62e42feep-1), x));
  const P r = mul_add(n, like<P>(single ? -1.4286068203094172e-6 : -1.9082149292705877e-10), coarse);

  if constexpr (has_scaling) {
    return scale_by_power_of_two(exp_near_zero(r), n);
  } else if constexpr (NotPositive) {  // 2^(n + 64) is a normal number
    using Bits = UnsignedOfSize<sizeof(T)>;
    return exp_near_zero(r, 0x1p-64) * bits_as<T>(Pack<Bits, N>{bits_as<Bits>(shifted).raw << (single ? 23U : 52U)});
  } else {
    return scale_by_shifted_power(exp_near_zero(r), shifted);
  }
}

/// For values measured from their maximum, as in a softmax.
template <class P>
WEFT_INLINE P exp_below_peak(P x) {
  return exp<true>(x);
}

}  // namespace weft::simd::inline WEFT_ISA
