#pragma once

#include <string_view>
#include <utility>

#include "weft/expr/elementwise.hpp"
#include "weft/simd/exp.hpp"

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

struct Sqrt : FloatingElementwise {
  static constexpr std::string_view name = "sqrt";
  static constexpr int cost = 8;
  static constexpr Signs sign(DType /*type*/, Signs x) { return {x.sign & Sign::non_negative, x.sign_bit_clear}; }
  WEFT_INLINE auto operator()(auto x) const { return simd::sqrt(x); }
};

struct Exp : FloatingElementwise {
  static constexpr std::string_view name = "exp";
  static constexpr int cost = 6;
  static constexpr Signs sign(DType /*type*/, Signs x) {
    return {may_be(x.sign, Sign::negative) ? Sign::non_negative : Sign::positive, true};
  }
  WEFT_INLINE auto operator()(auto x) const { return simd::exp(x); }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

template <Expr X>
WEFT_INLINE auto abs(X&& x) {
  return detail::elementwise(detail::Abs{}, std::forward<X>(x));
}

template <Expr X>
WEFT_INLINE auto sqrt(X&& x) {
  return detail::elementwise(detail::Sqrt{}, std::forward<X>(x));
}

template <Expr X>
WEFT_INLINE auto exp(X&& x) {
  return detail::elementwise(detail::Exp{}, std::forward<X>(x));
}

}  // namespace WEFT_ISA
}  // namespace weft
