#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/expr/leaf.hpp"
#include "weft/expr/node.hpp"
#include "weft/simd/convert.hpp"
#include "weft/tensor/create.hpp"

namespace weft::detail::inline WEFT_ISA {

/// The defaults of an elementwise operator. Its operands are promoted and converted to `input(promoted)`, its body runs
/// on packs of that type, and the result has the type `result(input)`.
struct Elementwise {
  static constexpr OpKind kind = OpKind::elementwise;
  /// The leading operands that are masks and take no part in promotion.
  static constexpr std::size_t conditions = 0;
  /// Whether the body takes bools as masks and leaves its result needing no rounding. Otherwise bools are 0 and 1.
  static constexpr bool exact = false;
  /// Rough cycles for one vector, which decide when threads pay.
  static constexpr int cost = 1;

  /// Whether the body is one C++ operator, which gives the same for floats in a compiler vector as in a pack.
  static constexpr bool is_bare = false;

  /// Whether the body's first argument is the number of lanes that hold elements. The others hold arbitrary values.
  static constexpr bool takes_count = false;
  /// The widest lane that the body makes from T, if that is wider than T.
  template <class T>
  static constexpr std::size_t lane_bytes = 1;

  static constexpr DType input(DType promoted) { return promoted; }
  static constexpr DType result(DType input) { return input; }

  template <class Op, class... Types>
  static constexpr DType input_type(Types... operands) {
    DType promoted = DType::boolean;
    ((promoted = promote(promoted, operands)), ...);
    return Op::input(promoted);
  }

  template <class... Operands>
  static constexpr Signs sign(DType /*type*/, Operands... /*operands*/) {
    return {};
  }

  template <class... Operands>
  static constexpr Dims extents(const Operands&... operands) {
    Dims common;
    ((common = broadcast_shape(common, operands)), ...);
    return common;
  }

  bool operator==(const Elementwise&) const = default;
};

/// For an operator whose integer and bool operands become float.
struct FloatingElementwise : Elementwise {
  static constexpr DType input(DType promoted) { return floating(promoted); }
};

/// Applies an operator to operands of types `From...`, in their register form.
template <class Op, class... From>
struct Signature {
  using Input = TypeOf<Op::template input_type<Op>(dtype_v<From>...)>;
  using Result = TypeOf<Op::result(dtype_v<Input>)>;

  static constexpr std::size_t widest_lane = std::bit_floor(
      (simd::conversion_bytes<Input, From> | ... | (simd::lane_bytes<Result> | Op::template lane_bytes<Input>)));

  template <std::size_t Position, class Type, class Lanes>
  WEFT_INLINE static auto prepare(Lanes lanes) {
    if constexpr (Position < Op::conditions) {
      return lanes;
    } else if constexpr (std::same_as<Input, bool> && !Op::exact) {
      return simd::convert<std::uint8_t, bool>(lanes);
    } else if constexpr (Op::exact) {
      return simd::convert<Input, Type>(lanes);
    } else {
      return simd::plain(simd::convert<Input, Type>(lanes));
    }
  }

  template <class... Lanes>
  WEFT_INLINE static auto call(const Op& op, [[maybe_unused]] Index count, Lanes... lanes) {
    if constexpr (Op::takes_count) {
      return op(count, lanes...);
    } else {
      return op(lanes...);
    }
  }

  template <std::size_t... Position, class... Lanes>
  WEFT_INLINE static auto apply(const Op& op, std::index_sequence<Position...> /*positions*/, Index count,
                                Lanes... lanes) {
    const auto value = call(op, count, prepare<Position, From>(lanes)...);
    if constexpr (!Op::exact && requires { typename decltype(value)::Value; }) {
      return simd::convert<Result, typename decltype(value)::Value>(value);
    } else {
      return value;
    }
  }
};

/// The type in which operands meet, where a C++ number counts only by its class.
template <class... Operands>
constexpr DType promoted_type() {
  DType tensors = DType::boolean;
  const auto add_tensor = [&]<class X>() {
    if constexpr (Expr<X>) tensors = promote(tensors, dtype_v<value_t<X>>);
  };
  (add_tensor.template operator()<Operands>(), ...);
  ((tensors = Number<Operands> ? promote_with_number(tensors, dtype_v<Operands>) : tensors), ...);
  return tensors;
}

template <class X>
inline constexpr Dims operand_extents = {};
template <Expr X>
inline constexpr Dims operand_extents<X> = extents_v<X>;

template <class... Operands>
constexpr bool extents_may_broadcast() {
  Dims common;
  bool fits = true;
  ((fits &= may_broadcast(common, operand_extents<Operands>),
    common = broadcast_shape(common, operand_extents<Operands>)),
   ...);
  return fits;
}

template <class T, class X>
WEFT_INLINE auto hold_operand(std::string_view where, X&& x) {
  if constexpr (IsLiteral<X>) {
    return LiteralScalar<T, std::remove_cvref_t<X>>{hold_operand<T>(where, x.value)};
  } else if constexpr (Number<X>) {
    return Scalar<T>{checked_number<decltype(Scalar<T>::value)>(where, x)};
  } else {
    return hold(std::forward<X>(x));
  }
}

/// Builds an elementwise node, with the checks that all of them share.
template <class Op, Operand... Operands>
WEFT_INLINE auto elementwise(const Op& op, Operands&&... operands) {
  constexpr DType promoted = promoted_type<Operands...>();
  if constexpr (AnyInvalid<Operands...>) {
    return Invalid{};
  } else if constexpr (promoted == DType::invalid) {
    static_assert(never<Op>, "weft: a signed type and uint64 have no common type; convert one with weft::cast<T>");
    return Invalid{};
  } else if constexpr (!extents_may_broadcast<Operands...>()) {
    static_assert(
        never<Op>,
        "weft: the operands' static extents do not broadcast; from the right, make each pair equal or one of them 1");
    return Invalid{};
  } else {
    return node_of_held(op, hold_operand<TypeOf<Op::input(promoted)>>(Op::name, std::forward<Operands>(operands))...);
  }
}

/// At least one operand must be a tensor, or weft's operators would capture plain numbers.
template <class... Operands>
concept TensorOperands = (Expr<Operands> || ...) && (Operand<Operands> && ...);

}  // namespace weft::detail::inline WEFT_ISA
