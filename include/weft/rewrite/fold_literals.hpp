#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "weft/ops/logic.hpp"
#include "weft/ops/special.hpp"
#include "weft/rewrite/markers.hpp"
#include "weft/rewrite/walk.hpp"
#include "weft/simd/convert.hpp"

namespace weft::detail {

// Arithmetic between literals is C++'s own, and gives a literal, so that `lit<2> * lit<4>` still has a sign.
#define WEFT_FOLD(op)                                                        \
  template <LiteralValue A, LiteralValue B>                                  \
  WEFT_INLINE constexpr auto operator op(Literal<A> /*a*/, Literal<B> /*b*/) \
      ->Literal<LiteralValue(Literal<A>::value op Literal<B>::value)> {      \
    return {};                                                               \
  }
WEFT_FOLD(+)
WEFT_FOLD(-)
WEFT_FOLD(*)
WEFT_FOLD(/)
#undef WEFT_FOLD

template <LiteralValue X>
WEFT_INLINE constexpr auto operator-(Literal<X> /*x*/) -> Literal<LiteralValue(-Literal<X>::value)> {
  return {};
}

inline namespace WEFT_ISA {

template <class T, auto Value>
WEFT_INLINE LiteralScalar<T, Literal<LiteralValue(Value)>> literal_scalar() {
  return {{static_cast<decltype(Scalar<T>::value)>(Value)}};
}

/// The Literal that every element of E is, or void.
template <class E>
struct LiteralIn {
  using Type = void;
};
template <class T, class L>
struct LiteralIn<LiteralScalar<T, L>> {
  using Type = L;
};
template <class T, class StaticExtents, std::size_t Rank, class X>
struct LiteralIn<Node<Stretch<T, StaticExtents, Rank>, X>> : LiteralIn<X> {};

/// A number that a node of constants gave, with that node's signs.
template <class T, Sign Known, bool SignBitClear>
struct FoldedScalar : Scalar<T> {
  static constexpr Signs signs = {Known, SignBitClear};
};

/// Whether all elements of E are one number.
template <class E>
inline constexpr bool is_uniform = IsScalar<E>;
template <class T, class StaticExtents, std::size_t Rank, class X>
inline constexpr bool is_uniform<Node<Stretch<T, StaticExtents, Rank>, X>> = is_uniform<X>;

/// A user's function is left alone: it may want whole batches, or have side effects.
template <class E>
inline constexpr bool is_foldable = false;
template <class Op, class... Operands>
  requires(is_uniform<Operands>&&...)
inline constexpr bool is_foldable<Node<Op, Operands...>> =
    Op::kind == OpKind::elementwise && Op::name != "intrinsic" && !is_stretch<Node<Op, Operands...>>;

/// Evaluates once an elementwise node whose operands other rules have turned into numbers.
struct FoldLiterals {
  template <class E>
  static constexpr bool matches = is_foldable<E>;

  template <class Op, class... Operands, class Listener>
  static auto apply(const Node<Op, Operands...>& e, Listener listener) {
    using E = Node<Op, Operands...>;
    using T = value_t<E>;
    tell_rewrite(listener, "a node of constants is folded");
    constexpr bool literal = (!std::is_void_v<typename LiteralIn<Operands>::Type> && ...);
    // Logic stays in the type, so that a `where` above it can still choose its branch.
    if constexpr (literal && std::is_same_v<Op, LogicalNot>) {
      return stretched_like(e, literal_scalar<T, (!LiteralIn<Operands>::Type::value && ...)>());
    } else if constexpr (literal && std::is_same_v<Op, LogicalAnd>) {
      return stretched_like(e, literal_scalar<T, (LiteralIn<Operands>::Type::value && ...)>());
    } else if constexpr (literal && std::is_same_v<Op, LogicalOr>) {
      return stretched_like(e, literal_scalar<T, (LiteralIn<Operands>::Type::value || ...)>());
    } else {
      FoldedScalar<T, E::signs.sign, E::signs.sign_bit_clear> folded{};
      simd::store_elements(&folded.value, simd::plain(one_lane(e)));
      return stretched_like(e, folded);
    }
  }

 private:
  template <class E>
  static auto one_lane(const E& e) {
    if constexpr (IsScalar<E>) {
      return simd::load_elements<decltype(e.value), 1>(&e.value);
    } else {
      return e.operands.apply([&]<class... Operands>(const Operands&... operands) {
        return Signature<typename E::Operation, value_t<Operands>...>::apply(
            e.op, std::index_sequence_for<Operands...>{}, 1, one_lane(operands)...);
      });
    }
  }
};

}  // namespace WEFT_ISA
}  // namespace weft::detail
