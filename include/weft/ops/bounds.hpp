#pragma once

#include <concepts>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/core/subscript.hpp"
#include "weft/expr/elementwise.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

struct Maximum : Elementwise {
  static constexpr std::string_view name = "maximum";
  static constexpr Signs sign(DType /*type*/, Signs a, Signs b) {
    return {for_classes(a.sign, b.sign, [](Sign x, Sign y) { return x > y ? x : y; }),
            a.sign_bit_clear && b.sign_bit_clear};
  }
  WEFT_INLINE auto operator()(auto a, auto b) const { return simd::maximum(a, b); }
};

struct Minimum : Elementwise {
  static constexpr std::string_view name = "minimum";
  static constexpr Signs sign(DType /*type*/, Signs a, Signs b) {
    return {for_classes(a.sign, b.sign, [](Sign x, Sign y) { return x < y ? x : y; }),
            a.sign_bit_clear && b.sign_bit_clear};
  }
  WEFT_INLINE auto operator()(auto a, auto b) const { return simd::minimum(a, b); }
};

struct Clamp : Elementwise {
  static constexpr std::string_view name = "clamp";
  static constexpr Signs sign(DType type, Signs x, Signs low, Signs high) {
    return Minimum::sign(type, Maximum::sign(type, x, low), high);
  }
  WEFT_INLINE auto operator()(auto x, auto low, auto high) const { return simd::minimum(simd::maximum(x, low), high); }
};

struct Relu : Elementwise {
  static constexpr std::string_view name = "relu";
  static constexpr Signs sign(DType type, Signs x) { return Maximum::sign(type, x, {Sign::zero, true}); }
  WEFT_INLINE auto operator()(auto x) const { return simd::at_least(x, decltype(x){}); }
};

template <class Bound>
concept ClampBound = Operand<Bound> || std::same_as<std::remove_cvref_t<Bound>, None>;

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// NaN if either is NaN.
template <class A, detail::TensorOperands<A> B>
WEFT_INLINE auto maximum(A&& a, B&& b) {
  return detail::elementwise(detail::Maximum{}, std::forward<A>(a), std::forward<B>(b));
}

/// NaN if either is NaN.
template <class A, detail::TensorOperands<A> B>
WEFT_INLINE auto minimum(A&& a, B&& b) {
  return detail::elementwise(detail::Minimum{}, std::forward<A>(a), std::forward<B>(b));
}

/// The lower bound applies first. One of the bounds may be `weft::none`.
template <Expr X, detail::ClampBound Low, detail::ClampBound High>
WEFT_INLINE auto clamp(X&& x, Low&& low, High&& high) {
  if constexpr (Operand<Low> && Operand<High>) {
    return detail::elementwise(detail::Clamp{}, std::forward<X>(x), std::forward<Low>(low), std::forward<High>(high));
  } else if constexpr (Operand<Low>) {
    return weft::maximum(std::forward<X>(x), std::forward<Low>(low));
  } else if constexpr (Operand<High>) {
    return weft::minimum(std::forward<X>(x), std::forward<High>(high));
  } else {
    static_assert(detail::never<X>, "weft::clamp: both bounds are none; give at least one");
    return Invalid{};
  }
}

/// `x < 0 ? 0 : x`, so NaN stays.
template <Expr X>
WEFT_INLINE auto relu(X&& x) {
  return detail::elementwise(detail::Relu{}, std::forward<X>(x));
}

}  // namespace WEFT_ISA
}  // namespace weft
