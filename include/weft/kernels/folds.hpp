#pragma once

#include <concepts>
#include <limits>

#include "weft/simd/native.hpp"
#include "weft/simd/pack.hpp"

// The ways of combining values that reductions and pooling share.

namespace weft::detail::inline WEFT_ISA {

struct SumFold {
  template <class T>
  static constexpr T identity = 0;

  template <class P>
  WEFT_INLINE P operator()(P total, P x) const {
    return total + x;
  }
};

struct ProductFold {
  template <class T>
  static constexpr T identity = 1;

  template <class P>
  WEFT_INLINE P operator()(P total, P x) const {
    return total * x;
  }
};

struct MaxFold {
  template <class T>
  static constexpr T identity = std::floating_point<T> ? -std::numeric_limits<T>::infinity()
                                                       : std::numeric_limits<T>::lowest();

  template <class P>
  WEFT_INLINE P operator()(P best, P x) const {
    return simd::maximum(best, x);
  }
  template <class P>
  WEFT_INLINE static P without_nan(P best, P x) {
    return simd::at_least(best, x);
  }
  template <class V>
  WEFT_INLINE static auto beats(V x, V best) {
    return x > best;
  }
};

/// A maximum that passes over NaN, for where a NaN reaches the result through a sum anyway.
struct QuickMaxFold : MaxFold {
  template <class P>
  WEFT_INLINE P operator()(P best, P x) const {
    return without_nan(best, x);
  }
};

/// For values that are added up only to see whether one is NaN, which is quicker than testing each. Infinities of both
/// signs look the same.
template <class P>
WEFT_INLINE bool may_have_met_nan(P sum) {
  return simd::first_lane(simd::is_nan(sum)) < Index{P::size};
}

struct MinFold {
  template <class T>
  static constexpr T identity = std::floating_point<T> ? std::numeric_limits<T>::infinity()
                                                       : (std::numeric_limits<T>::max)();

  template <class P>
  WEFT_INLINE P operator()(P best, P x) const {
    return simd::minimum(best, x);
  }
  template <class P>
  WEFT_INLINE static P without_nan(P best, P x) {
    return simd::at_most(best, x);
  }
  template <class V>
  WEFT_INLINE static auto beats(V x, V best) {
    return x < best;
  }
};

}  // namespace weft::detail::inline WEFT_ISA
