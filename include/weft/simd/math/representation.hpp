#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "weft/simd/convert.hpp"
#include "weft/simd/math/log.hpp"
#include "weft/simd/math/parts.hpp"

// Functions of a float's exponent and mantissa. All are exact.

namespace weft::simd::inline WEFT_ISA {

template <FloatPack P>
WEFT_INLINE auto is_finite_and_not_zero(P x) {
  return (x != P{}) & (abs(x) < infinity<P>());
}

template <FloatPack P>
WEFT_INLINE P logb(P x) {
  const auto [mantissa, exponent] = factor(abs(x));
  return exponent - select(mantissa < like<P>(1), like<P>(1), P{});
}

template <FloatPack P>
WEFT_INLINE Pack<std::int32_t, P::size> ilogb(P x) {
  using Whole32 = Pack<std::int32_t, P::size>;
  return select(x == P{}, like<Whole32>(FP_ILOGB0),
                select(is_nan(x), like<Whole32>(FP_ILOGBNAN), saturate<std::int32_t>(logb(x))));
}

template <FloatPack P>
WEFT_INLINE P frexp_fraction(P x) {
  const P mantissa = factor(abs(x)).mantissa;
  const P fraction = select(mantissa < like<P>(1), mantissa, mantissa * like<P>(0.5));
  return select(is_finite_and_not_zero(x), flip_sign(fraction, x), x);
}

template <FloatPack P>
WEFT_INLINE Pack<std::int32_t, P::size> frexp_exponent(P x) {
  return convert_in_range<std::int32_t>(select(is_finite_and_not_zero(x), logb(x) + like<P>(1), P{}));
}

/// `x * 2^power`, for any whole power.
template <FloatPack P>
WEFT_INLINE P ldexp(P x, P power) {
  const auto [mantissa, exponent] = factor(abs(x));
  const P bound = per_type<P>(160, 1100);
  const P scaled = scale_by_power_of_two(mantissa, at_most(at_least(exponent + power, -bound), bound));
  return select(is_finite_and_not_zero(x), flip_sign(scaled, x), x);
}

/// The neighbour of `x` among the values of T, which may be a 16-bit float held in float lanes.
template <class T, FloatPack P>
WEFT_INLINE P nextafter(P x, P target) {
  using Bits = Pack<UnsignedOfSize<sizeof(T)>, P::size>;
  const P start = select(x == P{}, copysign(x, target), x);
  const Bits step = select(flip_sign(target, start) < abs(start), like<Bits>(-1), like<Bits>(1));
  const Bits bits = bits_as<typename Bits::Value>(to_stored<T>(start)) + step;
  return select(is_nan(x) | is_nan(target), x + target,
                select(x == target, target, from_stored<T>(bits_as<Stored<T>>(bits))));
}

}  // namespace weft::simd::inline WEFT_ISA
