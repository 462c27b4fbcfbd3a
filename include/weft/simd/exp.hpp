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

/// e^x over the whole range, subnormal results included; xsimd's own overflows early and flushes them to zero.
/// With x = n ln 2 + r, it is 2^n times a minimax polynomial in r.
template <std::floating_point T, std::size_t N>
WEFT_INLINE Pack<T, N> exp(Pack<T, N> x) {
  using P = Pack<T, N>;
  constexpr bool single = sizeof(T) == 4;
  x = at_most(at_least(x, like<P>(single ? -105 : -747)), like<P>(single ? 89 : 710));

  // The barriers keep -ffast-math from cancelling the shift, and from joining the two parts of ln 2.
  const P shift = like<P>(rounding_shift<T>);
  const P n = barrier(barrier(mul_add(x, like<P>(1.4426950408889634), shift)) - shift);
  const P coarse = barrier(mul_add(n, like<P>(single ? -0x1.62e4p-1 : -0x1.62e42feep-1), x));
  const P r = mul_add(n, like<P>(single ? -1.4286068203094172e-6 : -1.9082149292705877e-10), coarse);

  if constexpr (!single) {
    return scale_by_power_of_two(
        polynomial(r, 1.0, 1.0, 0.5000000000000011, 0.1666666666666641, 0.04166666666652971, 0.00833333333349498,
                   0.0013888888943763633, 0.00019841269505784307, 2.4801492946079608e-05, 2.755758678562491e-06,
                   2.763030743997752e-07, 2.5000026619894902e-08),
        n);
  } else if constexpr (has_fma) {
    return scale_by_power_of_two(polynomial(r, 1.0, 0.9999997062885136, 0.4999914781784873, 0.1666763820133404,
                                            0.041898161838849604, 0.008290267481520267),
                                 n);
  } else {  // one more term makes up for the extra roundings
    return scale_by_power_of_two(polynomial(r, 1.0, 1.0, 0.4999999343160758, 0.16666520393966203, 0.04166839088825949,
                                            0.008368745580669306, 0.001381453517142298),
                                 n);
  }
}

}  // namespace weft::simd::inline WEFT_ISA
