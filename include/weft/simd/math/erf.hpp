#pragma once

#include <cstddef>

#include "weft/simd/math/exact.hpp"
#include "weft/simd/math/exponential.hpp"
#include "weft/simd/math/fits.hpp"
#include "weft/simd/math/parts.hpp"

namespace weft::simd::inline WEFT_ISA {

/// For x >= 0.
template <FloatPack P, std::size_t Count, std::size_t Terms>
WEFT_INLINE P evaluate_pieces(P x, const Pieces<Count, Terms>& pieces) {
  const P shift = like<P>(rounding_shift<float>);
  x = at_most(x, like<P>((Count - 1) * pieces.step));
  const P shifted = barrier(mul_add(x, like<P>(1 / pieces.step), shift));
  const P offset = subtract_multiple(x, barrier(shifted - shift), double{pieces.step});
  P sum = pick_among(pieces.coefficients[Terms - 1], shifted);
  WEFT_UNROLL
  for (std::size_t done = 2; done <= Terms; ++done)
    sum = mul_add(sum, offset, pick_among(pieces.coefficients[Terms - done], shifted));
  return sum;
}

template <FloatPack P>
WEFT_INLINE P erf(P x) {
  using Fit = Fits<typename P::Value>;
  const P size = abs(x);
  if constexpr (pickable<P> != 0) {
    return flip_sign(evaluate_pieces(size, PieceFits<pickable<P>>::erf), x);
  } else {
    const P one = like<P>(1);
    const P small = mul_add(size, horner(size * size, Fit::erf), size);
    const P tail = exp2_of_bounded(horner(at_most(size, per_type<P>(4, 6)) - one, Fit::erf_tail), Fit::exp2);
    return flip_sign(select(size > one, one - tail, small), x);
  }
}

template <FloatPack P>
WEFT_INLINE P erfc(P x) {
  const P one = like<P>(1);
  const P size = at_most(abs(x), per_type<P>(11, 28));
  const P t = size / (size + like<P>(3));
  const P scaled = mul_add(t, horner(t - like<P>(0.5), Fits<typename P::Value>::erfc), one);
  const P tail = exp_of_twofold(exact_product(size, -size), P{}) * (scaled / mul_add(size, like<P>(2), one));
  return select(x < P{}, like<P>(2) - tail, tail);
}

/// The chance that a standard normal variable is under x, with a small absolute error.
template <FloatPack P>
WEFT_INLINE P normal_cdf(P x) {
  if constexpr (pickable<P> != 0) {
    const P tail = evaluate_pieces(abs(x), PieceFits<pickable<P>>::normal_tail);
    return select(x < P{}, tail, like<P>(1) - tail);
  } else if constexpr (is_single<P>) {
    const P size = at_most(abs(x), like<P>(15));
    const P tail =
        exp2_of_bounded(mul_add(horner(size, Fits<float>::normal_tail), size, like<P>(-1)), Fits<float>::exp2);
    return select(x < P{}, tail, like<P>(1) - tail);
  } else {
    return mul_add(erf(x * like<P>(0.7071067811865476)), like<P>(0.5), like<P>(0.5));
  }
}

}  // namespace weft::simd::inline WEFT_ISA
