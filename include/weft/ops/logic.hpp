#pragma once

#include <concepts>
#include <string_view>
#include <utility>

#include "weft/expr/elementwise.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

struct Comparison : Elementwise {
  static constexpr DType result(DType /*input*/) { return DType::boolean; }
};

struct Logical : Elementwise {
  static constexpr bool exact = true;
};

struct LogicalAnd : Logical {
  static constexpr std::string_view name = "logical_and";
  WEFT_INLINE auto operator()(auto a, auto b) const { return a & b; }
};

struct LogicalOr : Logical {
  static constexpr std::string_view name = "logical_or";
  WEFT_INLINE auto operator()(auto a, auto b) const { return a | b; }
};

struct LogicalNot : Logical {
  static constexpr std::string_view name = "logical_not";
  WEFT_INLINE auto operator()(auto x) const { return !x; }
};

struct Where : Elementwise {
  static constexpr std::string_view name = "where";
  static constexpr std::size_t conditions = 1;
  static constexpr Signs sign(DType /*type*/, Signs /*mask*/, Signs a, Signs b) {
    return {a.sign | b.sign, a.sign_bit_clear && b.sign_bit_clear};
  }
  WEFT_INLINE auto operator()(auto mask, auto a, auto b) const { return simd::select(mask, a, b); }
};

template <class Op, class... Operands>
WEFT_INLINE auto make_logical(Operands&&... operands) {
  if constexpr (promoted_type<Operands...>() != DType::boolean && !AnyInvalid<Operands...>) {
    static_assert(never<Op>, "weft: &&, || and ! take bools; compare first, as in x != 0");
    return Invalid{};
  } else {
    return elementwise(Op{}, std::forward<Operands>(operands)...);
  }
}

}  // namespace detail::inline WEFT_ISA

// All are false on NaN, except `!=`.
#define WEFT_COMPARISON(Name, text, op)                                                 \
  namespace detail::inline WEFT_ISA {                                                   \
  struct Name : Comparison {                                                            \
    static constexpr std::string_view name = text;                                      \
    WEFT_INLINE auto operator()(auto a, auto b) const { return a op b; }                \
  };                                                                                    \
  }                                                                                     \
  inline namespace WEFT_ISA {                                                           \
  template <class A, detail::TensorOperands<A> B>                                       \
  WEFT_INLINE auto operator op(A&& a, B&& b) {                                          \
    return detail::elementwise(detail::Name{}, std::forward<A>(a), std::forward<B>(b)); \
  }                                                                                     \
  }
WEFT_COMPARISON(Less, "less", <)
WEFT_COMPARISON(LessEqual, "less_equal", <=)
WEFT_COMPARISON(Greater, "greater", >)
WEFT_COMPARISON(GreaterEqual, "greater_equal", >=)
WEFT_COMPARISON(Equal, "equal", ==)
WEFT_COMPARISON(NotEqual, "not_equal", !=)
#undef WEFT_COMPARISON

inline namespace WEFT_ISA {

template <class A, detail::TensorOperands<A> B>
WEFT_INLINE auto operator&&(A&& a, B&& b) {
  return detail::make_logical<detail::LogicalAnd>(std::forward<A>(a), std::forward<B>(b));
}

template <class A, detail::TensorOperands<A> B>
WEFT_INLINE auto operator||(A&& a, B&& b) {
  return detail::make_logical<detail::LogicalOr>(std::forward<A>(a), std::forward<B>(b));
}

template <Expr X>
WEFT_INLINE auto operator!(X&& x) {
  return detail::make_logical<detail::LogicalNot>(std::forward<X>(x));
}

/// `a` where the mask is true, else `b`.
template <Expr Mask, Operand A, Operand B>
WEFT_INLINE auto where(Mask&& mask, A&& a, B&& b) {
  if constexpr (!detail::MaskArgument<Mask> && !detail::AnyInvalid<Mask>) {
    static_assert(detail::never<Mask>, "weft::where: the mask must be bool; compare first, as in x != 0");
    return Invalid{};
  } else {
    return detail::elementwise(detail::Where{}, std::forward<Mask>(mask), std::forward<A>(a), std::forward<B>(b));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft
