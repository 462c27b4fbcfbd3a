#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>
#include <utility>

#include "weft/expr/elementwise.hpp"

// The expression kinds that exist to tell the compiler something, or to hide something from it.

namespace weft {
namespace detail {

/// A number as a template argument. It holds bits because clang 14 takes no floating argument.
struct LiteralValue {
  std::uint64_t bits;
  DType type;

  template <class T>
    requires std::is_arithmetic_v<T>
  consteval LiteralValue(T value) : bits(0), type(std::floating_point<T> ? DType::float64 : dtype_v<T>) {
    if constexpr (std::floating_point<T>) {
      bits = __builtin_bit_cast(std::uint64_t, static_cast<double>(value));
    } else {
      bits = static_cast<std::uint64_t>(value);
    }
  }
};

template <LiteralValue Given>
struct Literal {
  static constexpr DType type = Given.type;
  using LiteralType = TypeOf<type>;
  static constexpr auto value = is_floating(type) ? static_cast<LiteralType>(__builtin_bit_cast(double, Given.bits))
                                                  : static_cast<LiteralType>(Given.bits);
  WEFT_INLINE constexpr operator LiteralType() const { return value; }
};

inline namespace WEFT_ISA {

struct Unbound : Elementwise {
  static constexpr std::string_view name = "unbound";
  static constexpr bool exact = true;
  WEFT_INLINE auto operator()(auto x) const { return x; }
};

template <Sign Promised, bool Checked>
struct Assume : Elementwise {
  static constexpr std::string_view name = "assume";
  static constexpr bool takes_count = true;
  static constexpr Signs sign(DType /*type*/, Signs x) { return {x.sign & Promised, x.sign_bit_clear}; }

  WEFT_INLINE auto operator()(Index count, auto x) const {
    for (Index lane = 0; Checked && lane < count; ++lane) {
      const auto value = static_cast<double>(x.raw[lane]);
      const Sign found =
          value > 0 ? Sign::positive : (value < 0 ? Sign::negative : (value == 0 ? Sign::zero : Sign::never));
      if ((found & Promised) != found) fail(name, "the value ", value, " does not have the promised sign");
    }
    return x;
  }
  void fields(auto& field) { field.fixed("sign", Promised); }
};

}  // namespace WEFT_ISA
}  // namespace detail

/// A number whose value, and so whose sign, is known at compile time. It promotes like a plain number.
template <detail::LiteralValue Value>
inline constexpr detail::Literal<Value> lit{};

inline namespace WEFT_ISA {

/// The position along one axis, as int64. It takes its shape from the other operands or from the destination.
template <Index Axis>
Coordinate<Axis> index() {
  return {};
}

/// `x`, with the caller's promise that its values other than NaN have this sign. Debug builds check it.
template <Sign Promised, Expr X>
WEFT_INLINE auto assume(X&& x) {
  return detail::elementwise(detail::Assume<Promised, detail::checks_every_index>{}, std::forward<X>(x));
}

/// `x`, hidden from analysis: no sign and no rewrite passes through it.
template <Expr X>
WEFT_INLINE auto unbound(X&& x) {
  return detail::elementwise(detail::Unbound{}, std::forward<X>(x));
}

}  // namespace WEFT_ISA
}  // namespace weft
