#pragma once

#include <concepts>
#include <limits>
#include <string_view>
#include <utility>

#include "weft/expr/elementwise.hpp"
#include "weft/ops/logic.hpp"
#include "weft/simd/math/rounding.hpp"

// Functions of one operand that work on every type, and classify or keep it.

namespace weft {
namespace detail::inline WEFT_ISA {

/// Rounds floats towards `Direction`, which is negative for floor and positive for ceil.
template <Sign Direction>
struct RoundTowards : Elementwise {
  static constexpr std::string_view name = Direction == Sign::negative ? "floor" : "ceil";
  static constexpr Signs sign(DType type, Signs x) {
    return is_floating(type) && may_be(x.sign, mirrored(Direction)) ? x.sign | Sign::zero : x.sign;
  }
  template <class P>
  WEFT_INLINE P operator()(P x) const {
    if constexpr (std::floating_point<typename P::Value>)
      return Direction == Sign::negative ? simd::floor(x) : simd::ceil(x);
    return x;
  }
};

struct Square : Elementwise {
  static constexpr std::string_view name = "square";
  static constexpr Signs sign(DType type, Signs /*x*/) {
    return is_floating(type) ? Signs{Sign::non_negative, true} : Signs{};
  }
  WEFT_INLINE auto operator()(auto x) const { return x * x; }
};

struct Signum : Elementwise {
  static constexpr std::string_view name = "sign";
  static constexpr Signs sign(DType /*type*/, Signs x) { return x; }
  template <class P>
  WEFT_INLINE P operator()(P x) const {
    return simd::select(x > P{}, simd::like<P>(1), simd::select(x < P{}, simd::like<P>(-1), simd::abs(x)));
  }
};

struct IsNan : Comparison {
  static constexpr std::string_view name = "isnan";
  WEFT_INLINE auto operator()(auto x) const { return simd::is_nan(x); }
};

struct IsInf : Comparison {
  static constexpr std::string_view name = "isinf";
  template <class P>
  WEFT_INLINE auto operator()(P x) const {
    return simd::abs(x) > simd::like<P>((std::numeric_limits<typename P::Value>::max)());
  }
};

struct IsFinite : Comparison {
  static constexpr std::string_view name = "isfinite";
  template <class P>
  WEFT_INLINE auto operator()(P x) const {
    return simd::abs(x) <= simd::like<P>((std::numeric_limits<typename P::Value>::max)());
  }
};

struct IsZero : Comparison {
  static constexpr std::string_view name = "logical_not";
  WEFT_INLINE auto operator()(auto x) const { return x == decltype(x){}; }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

#define WEFT_UNARY(name, Op)                                      \
  template <Expr X>                                               \
  WEFT_INLINE auto name(X&& x) {                                  \
    return detail::elementwise(detail::Op{}, std::forward<X>(x)); \
  }
WEFT_UNARY(floor, RoundTowards<Sign::negative>)
WEFT_UNARY(ceil, RoundTowards<Sign::positive>)
WEFT_UNARY(square, Square)
/// -1, 0 or 1. NaN stays.
WEFT_UNARY(sign, Signum)
WEFT_UNARY(isnan, IsNan)
WEFT_UNARY(isinf, IsInf)
WEFT_UNARY(isfinite, IsFinite)
/// `x == 0`, for any type.
WEFT_UNARY(logical_not, IsZero)
#undef WEFT_UNARY

}  // namespace WEFT_ISA
}  // namespace weft
