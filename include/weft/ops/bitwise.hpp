#pragma once

#include <string_view>
#include <utility>

#include "weft/expr/elementwise.hpp"
#include "weft/ops/arithmetic.hpp"
#include "weft/ops/logic.hpp"
#include "weft/simd/integers.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

// `OnBools` is the operator that stands in between bools, or void if there is none.

struct BitAnd : Elementwise {
  using OnBools = LogicalAnd;
  static constexpr std::string_view name = "bitwise_and";
  WEFT_INLINE auto operator()(auto a, auto b) const { return decltype(a){a.raw & b.raw}; }
};

struct BitOr : Elementwise {
  using OnBools = LogicalOr;
  static constexpr std::string_view name = "bitwise_or";
  WEFT_INLINE auto operator()(auto a, auto b) const { return decltype(a){a.raw | b.raw}; }
};

struct BitXor : Elementwise {
  using OnBools = NotEqual;
  static constexpr std::string_view name = "bitwise_xor";
  WEFT_INLINE auto operator()(auto a, auto b) const { return decltype(a){a.raw ^ b.raw}; }
};

struct BitNot : Elementwise {
  using OnBools = LogicalNot;
  static constexpr std::string_view name = "bitwise_not";
  /// Written as a subtraction, because g++ 12's instruction for `~` waits for the old value of its result register.
  template <class P>
  WEFT_INLINE P operator()(P x) const {
    if constexpr (sizeof(P) == 64) return simd::barrier(simd::like<P>(-1)) - x;
    return {~x.raw};
  }
};

struct Shift : Elementwise {
  using OnBools = void;
  static constexpr int cost = 3;
  template <class T>
  static constexpr std::size_t lane_bytes = sizeof(simd::ShiftsIn<T>);
};

struct ShiftLeft : Shift {
  static constexpr std::string_view name = "left_shift";
  WEFT_INLINE auto operator()(auto x, auto count) const { return simd::shift_left(x, count); }
};

struct ShiftRight : Shift {
  static constexpr std::string_view name = "right_shift";
  WEFT_INLINE auto operator()(auto x, auto count) const { return simd::shift_right(x, count); }
};

template <class Op, class... Operands>
WEFT_INLINE auto make_bitwise(Operands&&... operands) {
  constexpr DType type = promoted_type<Operands...>();
  if constexpr (type == DType::boolean && !std::is_void_v<typename Op::OnBools>) {
    return elementwise(typename Op::OnBools{}, std::forward<Operands>(operands)...);
  } else if constexpr ((type == DType::boolean || is_floating(type)) && !AnyInvalid<Operands...>) {
    static_assert(never<Op>,
                  "weft: &, |, ^ and ~ take integers or bools, << and >> integers; convert with weft::cast<T>");
    return Invalid{};
  } else {
    return elementwise(Op{}, std::forward<Operands>(operands)...);
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

#define WEFT_BITWISE(op, compound, Op)                                               \
  template <class A, detail::TensorOperands<A> B>                                    \
  WEFT_INLINE auto operator op(A&& a, B&& b) {                                       \
    return detail::make_bitwise<detail::Op>(std::forward<A>(a), std::forward<B>(b)); \
  }                                                                                  \
  WEFT_COMPOUND_ASSIGNMENT(compound, op)
WEFT_BITWISE(&, &=, BitAnd)
WEFT_BITWISE(|, |=, BitOr)
WEFT_BITWISE(^, ^=, BitXor)
WEFT_BITWISE(<<, <<=, ShiftLeft)
WEFT_BITWISE(>>, >>=, ShiftRight)
#undef WEFT_BITWISE

template <Expr X>
WEFT_INLINE auto operator~(X&& x) {
  return detail::make_bitwise<detail::BitNot>(std::forward<X>(x));
}

}  // namespace WEFT_ISA
}  // namespace weft
