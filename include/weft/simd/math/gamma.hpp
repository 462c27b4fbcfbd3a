#pragma once

#include "weft/simd/math/exact.hpp"
#include "weft/simd/math/exponential.hpp"
#include "weft/simd/math/fits.hpp"
#include "weft/simd/math/log.hpp"
#include "weft/simd/math/parts.hpp"
#include "weft/simd/math/rounding.hpp"
#include "weft/simd/math/trigonometric.hpp"

// Both functions work in double. From 12 on they use Stirling's series, under that the recurrence towards 2, and up to
// -1/2 the reflection Gamma(-x) Gamma(x) = -pi / (x sin(pi x)). They are too long to gain from inlining.

namespace weft::simd::inline WEFT_ISA {

inline constexpr int stirling_from = 12;
inline constexpr double half_ln_two_pi = 0.9189385332046728;

/// `Gamma(x) = e^logarithm * above / below`.
template <FloatPack P>
struct Recurrence {
  P logarithm;
  P above;
  P below;
};

template <FloatPack P>
WEFT_INLINE Recurrence<P> recur_towards_two(P x) {
  const P one = like<P>(1);
  const P n = round_small(x).value;
  const P t = barrier(x - n);
  P above = one;
  WEFT_UNROLL
  for (int step = 1; step <= stirling_from - 2; ++step) {
    above = above * select(n >= like<P>(step + 2), x - like<P>(step), one);
  }
  const P below = select(n > one, one, select(n == one, x, x * (x + one)));
  return {t * horner(t, Fits<double>::lgamma), above, below};
}

template <FloatPack P>
WEFT_INLINE P stirling_series(P x) {
  const P inverse = like<P>(1) / x;
  return inverse * horner(inverse * inverse, Fits<double>::stirling);
}

/// `-x sin(pi x) / pi`, which is exactly 0 at whole numbers.
template <FloatPack P>
WEFT_INLINE P reflection_divisor(P x) {
  const P within_period = x - like<P>(2) * trunc(x * like<P>(0.5));
  const SmallInteger<P> n = round_product(within_period, 2.0);
  const P sine = sine_of_turns(n.low_bits(), subtract_multiple(within_period, n.value, 0.5) * like<P>(pi));
  return x * sine * like<P>(-1 / pi);
}

template <FloatPack P>
WEFT_NOINLINE P lgamma(P x) {
  if constexpr (is_single<P>) {
    return in_double([](auto wide) WEFT_INLINE_LAMBDA { return lgamma(wide); }, x);
  } else {
    const auto reflected = x <= like<P>(-0.5);
    const P size = select(reflected, -x, x);
    const auto large = size >= like<P>(stirling_from);
    const auto [logarithm, above, below] = recur_towards_two(size);
    const P log_of_factor = log(select(large, size, abs(above * below)));
    const P stirling =
        mul_add(size - like<P>(0.5), log_of_factor - like<P>(1), stirling_series(size) + like<P>(half_ln_two_pi - 0.5));
    const P result = select(large, stirling, logarithm + select(size > like<P>(2), log_of_factor, -log_of_factor));
    if (!any_true(reflected)) return result;
    const P mirrored = select(trunc(x) == x, infinity<P>(), -log(abs(reflection_divisor(x))) - result);
    return select(reflected, mirrored, result);
  }
}

template <FloatPack P>
WEFT_NOINLINE P tgamma(P x) {
  if constexpr (is_single<P>) {
    return in_double([](auto wide) WEFT_INLINE_LAMBDA { return tgamma(wide); }, x);
  } else {
    const P one = like<P>(1);
    const auto reflected = x <= like<P>(-0.5);
    const P size = at_most(select(reflected, -x, x), like<P>(200));
    const auto large = size >= like<P>(stirling_from);
    const Recurrence<P> small = recur_towards_two(size);
    const P above = select(large, one, small.above);
    const P below = select(large, one, small.below);

    const Twofold<P> log_of_size = log_as_twofold(size);
    const Twofold<P> product = exact_product(size - like<P>(0.5), log_of_size.high);
    const Twofold<P> leading = ordered_sum(product.high, -size);
    const Twofold<P> sum = ordered_sum(leading.high, like<P>(half_ln_two_pi));
    const P rest = mul_add(size - like<P>(0.5), log_of_size.low, product.low + leading.low + sum.low);
    const Twofold<P> stirling = ordered_sum(sum.high, rest + stirling_series(size));

    // A reflected result is scaled up meanwhile, since its power of e underflows before it does.
    const P sign = select(reflected, -one, one);
    const P power = exp_of_twofold<P>(
        {select(large, stirling.high, small.logarithm) * sign, select(large, stirling.low, P{}) * sign},
        select(reflected, like<P>(64), P{}));
    if (!any_true(reflected)) return power * above / below;
    const P mirrored = barrier(power * below / (above * reflection_divisor(x))) * like<P>(0x1p-64);
    return select(reflected, select(trunc(x) == x, not_a_number<P>(), mirrored), power * above / below);
  }
}

}  // namespace weft::simd::inline WEFT_ISA
