#pragma once

#include <string_view>
#include <utility>

#include "weft/expr/elementwise.hpp"
#include "weft/simd/exp.hpp"
#include "weft/simd/math/erf.hpp"
#include "weft/simd/math/log.hpp"
#include "weft/simd/math/logistic.hpp"
#include "weft/simd/math/roots.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

struct Abs : Elementwise {
  static constexpr std::string_view name = "abs";
  static constexpr Signs sign(DType type, Signs x) {
    const Sign from_negative = is_floating(type) ? Sign::positive : Sign::non_zero;  // the lowest integer stays
    return {for_classes(x.sign, [=](Sign c) { return c == Sign::negative ? from_negative : c; }), is_floating(type)};
  }
  WEFT_INLINE auto operator()(auto x) const { return simd::abs(x); }
};

// Sign rules that several functions share.

constexpr Signs any_sign(Signs /*x*/) { return {}; }
constexpr Signs never_negative(Signs /*x*/) { return {Sign::non_negative, true}; }
constexpr Signs same_sign_or_zero(Signs x) { return x.sign | Sign::zero; }
constexpr Signs sign_of_root(Signs x) { return {x.sign & Sign::non_negative, x.sign_bit_clear}; }
constexpr Signs sign_of_exponential(Signs x) {
  return {may_be(x.sign, Sign::negative) ? Sign::non_negative : Sign::positive, true};
}
/// -0.0 gives -inf, and inf gives 0.
constexpr Signs sign_of_inverse_root(Signs x) {
  return may_be(x.sign, Sign::zero) && !x.sign_bit_clear ? Signs{} : never_negative(x);
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

template <Expr X>
WEFT_INLINE auto abs(X&& x) {
  return detail::elementwise(detail::Abs{}, std::forward<X>(x));
}

}  // namespace WEFT_ISA

/// Defines the operator `Name` and `weft::function`, which apply `simd::function` and turn integers into floats.
#define WEFT_UNARY_MATH(Name, function, cycles, sign_rule)                        \
  namespace detail::inline WEFT_ISA {                                             \
  struct Name : FloatingElementwise {                                             \
    static constexpr std::string_view name = #function;                           \
    static constexpr int cost = cycles;                                           \
    static constexpr Signs sign(DType /*type*/, Signs x) { return sign_rule(x); } \
    WEFT_INLINE auto operator()(auto x) const { return simd::function(x); }       \
  };                                                                              \
  }                                                                               \
  inline namespace WEFT_ISA {                                                     \
  template <Expr X>                                                               \
  WEFT_INLINE auto function(X&& x) {                                              \
    return detail::elementwise(detail::Name{}, std::forward<X>(x));               \
  }                                                                               \
  }

WEFT_UNARY_MATH(Sqrt, sqrt, 8, sign_of_root)
WEFT_UNARY_MATH(Rsqrt, rsqrt, 6, sign_of_inverse_root)
WEFT_UNARY_MATH(Exp, exp, 6, sign_of_exponential)
WEFT_UNARY_MATH(Log, log, 7, any_sign)
WEFT_UNARY_MATH(Tanh, tanh, 6, same_sign_or_zero)
WEFT_UNARY_MATH(Erf, erf, 7, same_sign_or_zero)
WEFT_UNARY_MATH(Sigmoid, sigmoid, 7, never_negative)

}  // namespace weft
