#pragma once

#include <string_view>
#include <utility>

#include "weft/expr/elementwise.hpp"
#include "weft/ops/math.hpp"
#include "weft/simd/math/erf.hpp"
#include "weft/simd/math/exact.hpp"
#include "weft/simd/math/exponential.hpp"
#include "weft/simd/math/gamma.hpp"
#include "weft/simd/math/log.hpp"
#include "weft/simd/math/pow.hpp"
#include "weft/simd/math/remainder.hpp"
#include "weft/simd/math/representation.hpp"
#include "weft/simd/math/roots.hpp"
#include "weft/simd/math/rounding.hpp"
#include "weft/simd/math/trigonometric.hpp"

// The C maths functions from floats to a float, under their C names and with C's special values.

namespace weft {

WEFT_UNARY_MATH(Sin, sin, 10, any_sign)
WEFT_UNARY_MATH(Cos, cos, 10, any_sign)
WEFT_UNARY_MATH(Tan, tan, 12, any_sign)
WEFT_UNARY_MATH(Asin, asin, 9, same_sign_or_zero)
WEFT_UNARY_MATH(Acos, acos, 7, never_negative)
WEFT_UNARY_MATH(Atan, atan, 8, same_sign_or_zero)
WEFT_UNARY_MATH(Sinh, sinh, 14, same_sign_or_zero)
WEFT_UNARY_MATH(Cosh, cosh, 12, never_negative)
WEFT_UNARY_MATH(Asinh, asinh, 28, same_sign_or_zero)
WEFT_UNARY_MATH(Acosh, acosh, 24, never_negative)
WEFT_UNARY_MATH(Atanh, atanh, 20, same_sign_or_zero)
WEFT_UNARY_MATH(Exp2, exp2, 6, sign_of_exponential)
WEFT_UNARY_MATH(Exp10, exp10, 14, sign_of_exponential)
WEFT_UNARY_MATH(Expm1, expm1, 9, same_sign_or_zero)
WEFT_UNARY_MATH(Log2, log2, 7, any_sign)
WEFT_UNARY_MATH(Log10, log10, 8, any_sign)
WEFT_UNARY_MATH(Log1p, log1p, 14, same_sign_or_zero)
WEFT_UNARY_MATH(Logb, logb, 3, any_sign)
WEFT_UNARY_MATH(Cbrt, cbrt, 16, same_sign_or_zero)
WEFT_UNARY_MATH(Erfc, erfc, 24, never_negative)
WEFT_UNARY_MATH(Tgamma, tgamma, 200, any_sign)
WEFT_UNARY_MATH(Lgamma, lgamma, 100, any_sign)
WEFT_UNARY_MATH(Trunc, trunc, 1, same_sign_or_zero)
WEFT_UNARY_MATH(Round, round, 2, same_sign_or_zero)
WEFT_UNARY_MATH(RoundEven, roundeven, 1, same_sign_or_zero)

namespace detail::inline WEFT_ISA {

struct Fabs : Abs {
  static constexpr std::string_view name = "fabs";
  static constexpr DType input(DType promoted) { return floating(promoted); }
};

struct Pow : Elementwise {
  static constexpr std::string_view name = "pow";
  static constexpr int cost = 36;
  static constexpr Signs sign(DType type, Signs base, Signs /*exponent*/) {
    return is_floating(type) && base.sign_bit_clear ? never_negative(base) : Signs{};
  }
  WEFT_INLINE auto operator()(auto base, auto exponent) const { return simd::pow(base, exponent); }
};

struct Fma : FloatingElementwise {
  static constexpr std::string_view name = "fma";
  WEFT_INLINE auto operator()(auto a, auto b, auto c) const { return simd::fma(a, b, c); }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

template <Expr X>
WEFT_INLINE auto fabs(X&& x) {
  return detail::elementwise(detail::Fabs{}, std::forward<X>(x));
}

/// Ties go to even.
template <Expr X>
WEFT_INLINE auto rint(X&& x) {
  return weft::roundeven(std::forward<X>(x));
}

/// Ties go to even.
template <Expr X>
WEFT_INLINE auto nearbyint(X&& x) {
  return weft::roundeven(std::forward<X>(x));
}

/// Integers stay integers and wrap. Their negative powers are 0, except those of 1 and -1.
template <class A, detail::TensorOperands<A> B>
WEFT_INLINE auto pow(A&& base, B&& exponent) {
  return detail::elementwise(detail::Pow{}, std::forward<A>(base), std::forward<B>(exponent));
}

/// `a * b + c` with one rounding, on every processor.
template <class A, class B, detail::TensorOperands<A, B> C>
WEFT_INLINE auto fma(A&& a, B&& b, C&& c) {
  return detail::elementwise(detail::Fma{}, std::forward<A>(a), std::forward<B>(b), std::forward<C>(c));
}

}  // namespace WEFT_ISA

/// Like WEFT_UNARY_MATH. The result is `value` on packs `a` and `b`, and has the signs `signs` of theirs.
#define WEFT_BINARY_MATH(Name, function, cycles, signs, value)                                                        \
  namespace detail::inline WEFT_ISA {                                                                                 \
  struct Name : FloatingElementwise {                                                                                 \
    static constexpr std::string_view name = #function;                                                               \
    static constexpr int cost = cycles;                                                                               \
    static constexpr Signs sign(DType /*type*/, [[maybe_unused]] Signs a, [[maybe_unused]] Signs b) { return signs; } \
    template <class P>                                                                                                \
    WEFT_INLINE P operator()(P a, P b) const {                                                                        \
      return value;                                                                                                   \
    }                                                                                                                 \
  };                                                                                                                  \
  }                                                                                                                   \
  inline namespace WEFT_ISA {                                                                                         \
  template <class A, detail::TensorOperands<A> B>                                                                     \
  WEFT_INLINE auto function(A&& a, B&& b) {                                                                           \
    return detail::elementwise(detail::Name{}, std::forward<A>(a), std::forward<B>(b));                               \
  }                                                                                                                   \
  }

WEFT_BINARY_MATH(Atan2, atan2, 14, any_sign(a), simd::atan2(a, b))
WEFT_BINARY_MATH(Hypot, hypot, 10, never_negative(a), simd::hypot(a, b))
WEFT_BINARY_MATH(Fmod, fmod, 8, same_sign_or_zero(a), simd::fmod(a, b))
WEFT_BINARY_MATH(NearestRemainder, remainder, 12, any_sign(a), simd::remainder(a, b))
WEFT_BINARY_MATH(CopySign, copysign, 1, any_sign(a), simd::copysign(a, b))
WEFT_BINARY_MATH(Fdim, fdim, 2, never_negative(a), simd::select(a <= b, P{}, a - b))
// These two skip a NaN, so the result may be either operand.
WEFT_BINARY_MATH(Fmax, fmax, 2, a.sign | b.sign, simd::select(simd::is_nan(a), b, simd::at_least(a, b)))
WEFT_BINARY_MATH(Fmin, fmin, 2, a.sign | b.sign, simd::select(simd::is_nan(a), b, simd::at_most(a, b)))

#undef WEFT_BINARY_MATH

}  // namespace weft
