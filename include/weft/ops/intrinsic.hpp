#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/expr/elementwise.hpp"
#include "weft/simd/apply.hpp"

namespace weft {

WEFT_SCOPED_NAMES_BEGIN
/// Whether a user's function does more than return a value.
enum class Effects : std::uint8_t { none, some };
WEFT_SCOPED_NAMES_END
inline constexpr Effects side_effects = Effects::some;

namespace detail::inline WEFT_ISA {

template <class Result, Sign Promised, Effects Has, class Function, class... Arguments>
struct Intrinsic : Elementwise {
  static constexpr std::string_view name = "intrinsic";
  static constexpr std::size_t conditions = sizeof...(Arguments);  // each operand keeps its own type
  static constexpr bool exact = true;
  static constexpr bool takes_count = true;
  static constexpr int cost = 20;
  Function function;

  static constexpr DType input(DType /*promoted*/) { return dtype_v<Result>; }
  static constexpr Signs sign(DType /*type*/, auto... /*operands*/) { return Promised; }

  /// Padding a batch would repeat side effects. Such a function is not even asked, as that compiles a generic one.
  static constexpr bool runs_on_batches() {
    if constexpr (Has == Effects::none) return simd::TakesBatches<Function, Result, Arguments...>;
    return false;
  }

  template <class... Lanes>
  WEFT_INLINE auto operator()(Index count, Lanes... lanes) const {
    constexpr std::size_t n = (Lanes::size | ...);
    if constexpr (runs_on_batches()) {
      return simd::apply_to_batches(function, count, lanes...);
    } else {
      return simd::apply_to_elements<Result, n>(function, count, simd::Spilled<Arguments, n>(lanes)...);
    }
  }

  void fields(auto& field) {
    field.fixed("to", dtype_v<Result>);
    field.fixed("sign", Promised);
    field.fixed("side_effects", Has == Effects::some);
  }

  /// False where it cannot tell, which only costs the sharing of a repeated kernel.
  bool operator==(const Intrinsic& other) const {
    if constexpr (std::is_empty_v<Function>) {
      return true;
    } else if constexpr (std::is_trivially_copyable_v<Function>) {
      return __builtin_memcmp(&function, &other.function, sizeof(Function)) ==
             0;  // NOLINT(bugprone-suspicious-memory-comparison)
    } else {
      return false;
    }
  }
};

/// Computes its operand whole, at its own shape and on one thread. As it equals nothing, it is never shared either.
struct Isolate : Operator {
  static constexpr OpKind kind = OpKind::reshape;
  static constexpr std::string_view name = "isolate";
  static constexpr bool has_side_effects = true;

  static constexpr Signs sign(DType /*type*/, Signs x) { return x; }
  static constexpr Dims extents(const Dims& x) { return x; }
  static Dims shape(const Dims& x) { return x; }
  bool operator==(const Isolate& /*other*/) const { return false; }
};

template <class X>
WEFT_INLINE auto hold_as_given(X&& x) {
  return hold_operand<TypeOf<dtype_v<X>>>("intrinsic", std::forward<X>(x));
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Calls `function` on each element of the operands, which broadcast and keep their types. If all have the result's
/// type and the function accepts xsimd batches, as a generic lambda does, it is called on those instead.
template <Number Result, Sign Promised = Sign::any, Effects Has = Effects::none, class Function, Operand... Operands>
WEFT_INLINE auto intrinsic(Function function, Operands&&... operands) {
  if constexpr (detail::AnyInvalid<Operands...>) {
    return Invalid{};
  } else if constexpr (!(Expr<Operands> || ...) || !detail::extents_may_broadcast<Operands...>()) {
    static_assert(
        detail::never<Function>,
        "weft::intrinsic: the operands do not fit; give at least one tensor, and static extents that broadcast");
    return Invalid{};
  } else {
    using Op = detail::Intrinsic<TypeOf<dtype_v<Result>>, Promised, Has, Function,
                                 value_t<decltype(detail::hold_as_given(std::forward<Operands>(operands)))>...>;
    auto call = node_of_held(Op{{}, std::move(function)}, detail::hold_as_given(std::forward<Operands>(operands))...);
    if constexpr (Has == Effects::none) {
      return call;
    } else {
      return detail::make_node(detail::Isolate{}, std::move(call));
    }
  }
}

}  // namespace WEFT_ISA
}  // namespace weft
