#pragma once

#include <concepts>
#include <string_view>
#include <utility>

#include "weft/expr/elementwise.hpp"
#include "weft/ops/arithmetic.hpp"
#include "weft/simd/integers.hpp"
#include "weft/simd/math/remainder.hpp"
#include "weft/simd/math/rounding.hpp"

// Divisions that keep the operands' type, and their remainders. Integers never trap, and floats follow NumPy.

namespace weft {
namespace detail::inline WEFT_ISA {

template <class P>
concept FloatPack = std::floating_point<typename P::Value>;

struct Division : Elementwise {
  static constexpr int cost = 20;
  template <class T>
  static constexpr std::size_t lane_bytes = std::integral<T> ? sizeof(simd::DividesIn<T>) : 1;

  static constexpr Signs sign(DType type, Signs a, Signs b) {
    if (is_floating(type)) return Div::sign(type, a, b).sign;
    return for_classes(a.sign, b.sign, [](Sign x, Sign y) {  // the lowest integer divided by -1 is negative
      return x == Sign::negative && y == Sign::negative ? Sign::any : product_class(x, y) | Sign::zero;
    });
  }

  /// Where the truncated quotient, which left this remainder, lies above the exact one.
  template <class P>
  WEFT_INLINE static auto was_rounded_up(P remainder, P b) {
    return ((remainder < P{}) & (b > P{})) | ((remainder > P{}) & (b < P{}));
  }
};

struct TruncDiv : Division {
  static constexpr std::string_view name = "trunc_div";
  WEFT_INLINE auto operator()(auto a, auto b) const {
    if constexpr (FloatPack<decltype(a)>) {
      return simd::trunc(a / b);
    } else {
      return simd::quotient(a, b);
    }
  }
};

struct FloorDiv : Division {
  static constexpr std::string_view name = "floor_div";
  template <class P>
  WEFT_INLINE P operator()(P a, P b) const {
    const P one = simd::like<P>(1);
    if constexpr (FloatPack<P>) {
      // Without its exact remainder the quotient is within rounding of a whole number.
      const P remainder = simd::fmod(a, b);
      const P nearly = (a - remainder) / b - simd::select(was_rounded_up(remainder, b), one, P{});
      const P below = simd::floor(nearly);
      const P whole = below + simd::select(nearly - below > simd::like<P>(0.5), one, P{});
      const P ratio = a / b;
      return simd::select(b == P{}, ratio, simd::select(nearly == P{}, simd::copysign(P{}, ratio), whole));
    } else {
      const P quotient = simd::quotient(a, b);
      return simd::select(was_rounded_up(simd::remainder_of(a, b), b), quotient - one, quotient);
    }
  }
};

struct CeilDiv : Division {
  static constexpr std::string_view name = "ceil_div";
  template <class P>
  WEFT_INLINE P operator()(P a, P b) const {
    if constexpr (FloatPack<P>) {
      return -FloorDiv{}(-a, b);
    } else {
      const P quotient = simd::quotient(a, b);
      const P remainder = simd::remainder_of(a, b);
      return simd::select((remainder == P{}) | was_rounded_up(remainder, b), quotient, quotient + simd::like<P>(1));
    }
  }
};

struct Rem : Division {
  static constexpr std::string_view name = "rem";
  static constexpr Signs sign(DType /*type*/, Signs a, Signs /*b*/) { return a.sign | Sign::zero; }
  WEFT_INLINE auto operator()(auto a, auto b) const {
    if constexpr (FloatPack<decltype(a)>) {
      return simd::fmod(a, b);
    } else {
      return simd::remainder_of(a, b);
    }
  }
};

struct Mod : Division {
  static constexpr std::string_view name = "mod";
  static constexpr Signs sign(DType /*type*/, Signs /*a*/, Signs b) { return b.sign | Sign::zero; }
  template <class P>
  WEFT_INLINE P operator()(P a, P b) const {
    const P remainder = Rem{}(a, b);
    const P result = simd::select(was_rounded_up(remainder, b), remainder + b, remainder);
    if constexpr (FloatPack<P>) return simd::copysign(result, b);
    return result;
  }
};

template <class Op, class A, class B>
WEFT_INLINE auto make_division(A&& a, B&& b) {
  if constexpr (promoted_type<A, B>() == DType::boolean) {
    static_assert(never<Op>, "weft: bools have no integer division or remainder; convert them with weft::cast<T>");
    return Invalid{};
  } else {
    return elementwise(Op{}, std::forward<A>(a), std::forward<B>(b));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

#define WEFT_DIVISION(name, Op)                                                       \
  template <class A, detail::TensorOperands<A> B>                                     \
  WEFT_INLINE auto name(A&& a, B&& b) {                                               \
    return detail::make_division<detail::Op>(std::forward<A>(a), std::forward<B>(b)); \
  }
WEFT_DIVISION(floor_div, FloorDiv)
WEFT_DIVISION(ceil_div, CeilDiv)
/// Rounds towards zero, as C and ONNX divide integers.
WEFT_DIVISION(trunc_div, TruncDiv)
/// Has the sign of `b`, like Python's `%`.
WEFT_DIVISION(mod, Mod)
/// Has the sign of `a`, like C's `%`.
WEFT_DIVISION(rem, Rem)
#undef WEFT_DIVISION

}  // namespace WEFT_ISA
}  // namespace weft
