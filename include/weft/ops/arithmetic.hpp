#pragma once

#include <string_view>
#include <utility>

#include "weft/expr/elementwise.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

// Integers wrap, so their sums and products have no known sign. Floats can underflow, so theirs may be zero.

struct Add : Elementwise {
  static constexpr std::string_view name = "add";
  static constexpr bool is_bare = true;
  static constexpr Signs sign(DType type, Signs a, Signs b) {
    const auto rule = [type](Sign x, Sign y) {
      if (x == Sign::zero || y == Sign::zero) return x == Sign::zero ? y : x;
      return is_floating(type) && x == y ? x : Sign::any;
    };
    return {for_classes(a.sign, b.sign, rule), is_floating(type) && a.sign_bit_clear && b.sign_bit_clear};
  }
  WEFT_INLINE auto operator()(auto a, auto b) const { return a + b; }
};

struct Negate : Elementwise {
  static constexpr std::string_view name = "negate";
  static constexpr bool is_bare = true;
  static constexpr Signs sign(DType type, Signs x) {
    return is_floating(type) || x.sign == Sign::zero ? mirrored(x.sign) : Sign::any;
  }
  WEFT_INLINE auto operator()(auto x) const { return -x; }
};

struct Sub : Elementwise {
  static constexpr std::string_view name = "subtract";
  static constexpr bool is_bare = true;
  static constexpr Signs sign(DType type, Signs a, Signs b) { return Add::sign(type, a, Negate::sign(type, b)); }
  WEFT_INLINE auto operator()(auto a, auto b) const { return a - b; }
};

struct Mul : Elementwise {
  static constexpr std::string_view name = "multiply";
  static constexpr bool is_bare = true;
  static constexpr Signs sign(DType type, Signs a, Signs b) {
    const auto rule = [type](Sign x, Sign y) {
      const Sign exact_class = product_class(x, y);
      return is_floating(type) || exact_class == Sign::zero ? exact_class | Sign::zero : Sign::any;
    };
    return {for_classes(a.sign, b.sign, rule), is_floating(type) && a.sign_bit_clear && b.sign_bit_clear};
  }
  WEFT_INLINE auto operator()(auto a, auto b) const { return a * b; }
};

struct Div : FloatingElementwise {
  static constexpr std::string_view name = "divide";
  static constexpr bool is_bare = true;
  static constexpr int cost = 5;
  static constexpr Signs sign(DType type, Signs a, Signs b) {
    const Sign zero_acts_as = b.sign_bit_clear ? Sign::positive : Sign::non_zero;
    const Sign divisor = for_classes(b.sign, [=](Sign y) { return y == Sign::zero ? zero_acts_as : y; });
    return Mul::sign(type, a, {divisor, b.sign_bit_clear});
  }
  WEFT_INLINE auto operator()(auto a, auto b) const { return a / b; }
};

template <class Op, class... Operands>
WEFT_INLINE auto make_subtraction(Operands&&... operands) {
  if constexpr (promoted_type<Operands...>() == DType::boolean) {
    static_assert(never<Op>, "weft: bools cannot be subtracted or negated; use != or !, or convert with weft::cast<T>");
    return Invalid{};
  } else {
    return elementwise(Op{}, std::forward<Operands>(operands)...);
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Between bools it is "or".
template <class A, detail::TensorOperands<A> B>
WEFT_INLINE auto operator+(A&& a, B&& b) {
  return detail::elementwise(detail::Add{}, std::forward<A>(a), std::forward<B>(b));
}

template <class A, detail::TensorOperands<A> B>
WEFT_INLINE auto operator-(A&& a, B&& b) {
  return detail::make_subtraction<detail::Sub>(std::forward<A>(a), std::forward<B>(b));
}

template <Expr X>
WEFT_INLINE auto operator-(X&& x) {
  return detail::make_subtraction<detail::Negate>(std::forward<X>(x));
}

/// Between bools it is "and".
template <class A, detail::TensorOperands<A> B>
WEFT_INLINE auto operator*(A&& a, B&& b) {
  return detail::elementwise(detail::Mul{}, std::forward<A>(a), std::forward<B>(b));
}

/// True division: 7 / 2 is 3.5.
template <class A, detail::TensorOperands<A> B>
WEFT_INLINE auto operator/(A&& a, B&& b) {
  return detail::elementwise(detail::Div{}, std::forward<A>(a), std::forward<B>(b));
}

// These write in place and never change the destination's shape.
#define WEFT_COMPOUND_ASSIGNMENT(compound, op)                                                    \
  template <Expr Destination, Operand E>                                                          \
  WEFT_INLINE Destination operator compound(Destination&& destination, E&& value) {               \
    const auto result = destination op std::forward<E>(value);                                    \
    if constexpr (!detail::InMemory<Destination>) {                                               \
      destination = result; /* which says that an expression cannot be written */                 \
    } else if constexpr (detail::check_assigned_type<value_t<Destination>, decltype(result)>()) { \
      assign(destination, result);                                                                \
    }                                                                                             \
    return std::forward<Destination>(destination);                                                \
  }
WEFT_COMPOUND_ASSIGNMENT(+=, +)
WEFT_COMPOUND_ASSIGNMENT(-=, -)
WEFT_COMPOUND_ASSIGNMENT(*=, *)
WEFT_COMPOUND_ASSIGNMENT(/=, /)

}  // namespace WEFT_ISA
}  // namespace weft
