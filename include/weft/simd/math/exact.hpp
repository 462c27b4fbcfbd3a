#pragma once

#include "weft/simd/math/parts.hpp"

// Sums and products together with their rounding errors. The barriers keep -ffast-math from simplifying those to 0.

namespace weft::simd::inline WEFT_ISA {

/// The number `high + low`, of twice the precision.
template <FloatPack P>
struct Twofold {
  P high;
  P low;
};

/// For `|a| >= |b|`, or a zero `a`.
template <FloatPack P>
WEFT_INLINE Twofold<P> ordered_sum(P a, P b) {
  const P sum = barrier(a + b);
  return {sum, barrier(b - barrier(sum - a))};
}

template <FloatPack P>
WEFT_INLINE Twofold<P> exact_sum(P a, P b) {
  const P sum = barrier(a + b);
  const P from_b = barrier(sum - a);
  return {sum, barrier(barrier(a - barrier(sum - from_b)) + barrier(b - from_b))};
}

/// Two parts of half the digits each, whose products are exact.
template <FloatPack P>
WEFT_INLINE Twofold<P> split_digits(P x) {
  const P spread = x * per_type<P>(0x1p12 + 1, 0x1p27 + 1);
  const P high = barrier(spread - barrier(spread - x));
  return {high, barrier(x - high)};
}

/// Exact unless an operand or the product is within the type's number of digits of either end of the exponent range.
template <FloatPack P>
WEFT_INLINE Twofold<P> exact_product(P a, P b) {
  const P product = a * b;
  if constexpr (has_fma) {
    return {product, mul_add(a, b, -product)};
  } else {
    const auto [a_high, a_low] = split_digits(a);
    const auto [b_high, b_low] = split_digits(b);
    const P error = barrier(barrier(barrier(a_high * b_high - product) + a_high * b_low) + a_low * b_high);
    return {product, error + a_low * b_low};
  }
}

/// `a + b` as the neighbour with an odd last bit, from which a second rounding gives what a single one would.
template <FloatPack P>
WEFT_INLINE P sum_rounded_to_odd(P a, P b) {
  const auto [sum, error] = exact_sum(a, b);
  const auto overshoots = sign_bit(flip_sign(error, sum)) >> (8 * sizeof(typename P::Value) - 1);
  return select(abs(error) > P{}, from_bits<P>((raw_bits(sum) - overshoots) | 1U), sum);
}

/// `a * b + c` with one rounding, on every processor. The emulation is Boldo and Melquiond's.
template <FloatPack P>
WEFT_INLINE P fma(P a, P b, P c) {
  if constexpr (has_fma) {
    return mul_add(a, b, c);
  } else if constexpr (is_single<P>) {
    return in_double([](auto x, auto y, auto z) WEFT_INLINE_LAMBDA { return sum_rounded_to_odd(x * y, z); }, a, b, c);
  } else {
    const Twofold<P> product = exact_product(a, b);
    const Twofold<P> sum = exact_sum(c, product.high);
    const P rest = sum_rounded_to_odd(sum.low, product.low);
    const auto moderate = abs(a) + abs(b) + abs(c) + abs(product.high) < like<P>(0x1p990);
    const auto underflows = (abs(product.high) < like<P>(0x1p-900)) & (a != P{}) & (b != P{});
    const auto scalar = [](double x, double y, double z) { return __builtin_fma(x, y, z); };
    return patch_lanes((!moderate) | underflows, select(rest == P{}, sum.high, sum.high + rest), scalar, a, b, c);
  }
}

}  // namespace weft::simd::inline WEFT_ISA
