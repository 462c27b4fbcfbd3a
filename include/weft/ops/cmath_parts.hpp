#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/expr/elementwise.hpp"
#include "weft/ops/cast.hpp"
#include "weft/ops/cmath.hpp"
#include "weft/simd/math/representation.hpp"
#include "weft/simd/math/rounding.hpp"

// The C maths functions that take a float apart, put one together, or turn it into an integer.

namespace weft {
namespace detail::inline WEFT_ISA {

struct Ilogb : FloatingElementwise {
  static constexpr std::string_view name = "ilogb";
  static constexpr int cost = 6;
  static constexpr DType result(DType /*input*/) { return DType::int32; }
  WEFT_INLINE auto operator()(auto x) const { return simd::ilogb(x); }
};

struct FrexpFraction : FloatingElementwise {
  static constexpr std::string_view name = "frexp_fraction";
  static constexpr int cost = 3;
  static constexpr Signs sign(DType /*type*/, Signs x) { return x; }
  WEFT_INLINE auto operator()(auto x) const { return simd::frexp_fraction(x); }
};

struct FrexpExponent : FloatingElementwise {
  static constexpr std::string_view name = "frexp_exponent";
  static constexpr int cost = 4;
  static constexpr DType result(DType /*input*/) { return DType::int32; }
  WEFT_INLINE auto operator()(auto x) const { return simd::frexp_exponent(x); }
};

struct ModfFraction : FloatingElementwise {
  static constexpr std::string_view name = "modf_fraction";
  static constexpr int cost = 2;
  static constexpr Signs sign(DType /*type*/, Signs x) { return same_sign_or_zero(x); }
  WEFT_INLINE auto operator()(auto x) const { return simd::fractional_part(x); }
};

struct Ldexp : FloatingElementwise {
  static constexpr std::string_view name = "ldexp";
  static constexpr int cost = 6;
  static constexpr Signs sign(DType /*type*/, Signs x, Signs /*power*/) { return same_sign_or_zero(x); }
  WEFT_INLINE auto operator()(auto x, auto power) const { return simd::ldexp(x, power); }
};

/// It names the type because a 16-bit float's neighbour is not that of the float which holds it. `void` stands
/// for the type of the lanes.
template <class T>
struct NextAfter : FloatingElementwise {
  static constexpr std::string_view name = "nextafter";
  static constexpr int cost = 5;
  template <class P>
  WEFT_INLINE P operator()(P x, P target) const {
    return simd::nextafter<std::conditional_t<std::is_void_v<T>, typename P::Value, T>>(x, target);
  }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Ties go away from zero. Like `cast`, it saturates and turns NaN into 0.
template <Expr X>
WEFT_INLINE auto lround(X&& x) {
  return weft::cast<std::int64_t>(weft::round(std::forward<X>(x)));
}

/// Ties go to even. Like `cast`, it saturates and turns NaN into 0.
template <Expr X>
WEFT_INLINE auto lrint(X&& x) {
  return weft::cast<std::int64_t>(weft::roundeven(std::forward<X>(x)));
}

template <Expr X>
WEFT_INLINE auto ilogb(X&& x) {
  return detail::elementwise(detail::Ilogb{}, std::forward<X>(x));
}

/// The fraction in [1/2, 1) and the int32 exponent.
template <Expr X>
auto frexp(X&& x) {
  auto fraction = detail::elementwise(detail::FrexpFraction{}, x);
  return std::pair{std::move(fraction), detail::elementwise(detail::FrexpExponent{}, std::forward<X>(x))};
}

/// The fractional and the whole part, both with the sign of x.
template <Expr X>
auto modf(X&& x) {
  auto fraction = detail::elementwise(detail::ModfFraction{}, x);
  return std::pair{std::move(fraction), weft::trunc(std::forward<X>(x))};
}

/// `x * 2^power` for an integer power, rounded once.
template <class X, detail::TensorOperands<X> Power>
WEFT_INLINE auto ldexp(X&& x, Power&& power) {
  constexpr DType type = floating(detail::promoted_type<X>());
  if constexpr (detail::AnyInvalid<X, Power>) {
    return Invalid{};
  } else if constexpr (is_floating(detail::promoted_type<Power>())) {
    static_assert(detail::never<X>, "weft::ldexp: the power must be an integer; convert it with weft::cast<int>");
    return Invalid{};
  } else if constexpr (is_short_float(type) && Expr<X>) {  // it could not hold every power that matters
    return weft::cast<TypeOf<type>>(
        detail::elementwise(detail::Ldexp{}, weft::cast<float>(std::forward<X>(x)), std::forward<Power>(power)));
  } else if constexpr (Expr<X>) {  // the power takes no part in promotion
    return detail::elementwise(detail::Ldexp{}, detail::as_type<type>(std::forward<X>(x)), std::forward<Power>(power));
  } else {
    return detail::elementwise(detail::Ldexp{}, std::forward<X>(x), weft::cast<float>(std::forward<Power>(power)));
  }
}

template <class X, detail::TensorOperands<X> Target>
WEFT_INLINE auto nextafter(X&& x, Target&& target) {
  constexpr DType type = floating(detail::promoted_type<X, Target>());
  using T = TypeOf<type == DType::invalid ? DType::float32 : type>;  // `elementwise` reports the former
  return detail::elementwise(detail::NextAfter<T>{}, std::forward<X>(x), std::forward<Target>(target));
}

// C has further names for wider integers and for long double.

template <Expr X>
WEFT_INLINE auto llround(X&& x) {
  return weft::lround(std::forward<X>(x));
}

template <Expr X>
WEFT_INLINE auto llrint(X&& x) {
  return weft::lrint(std::forward<X>(x));
}

template <class X, detail::TensorOperands<X> Power>
WEFT_INLINE auto scalbn(X&& x, Power&& power) {
  return weft::ldexp(std::forward<X>(x), std::forward<Power>(power));
}

template <class X, detail::TensorOperands<X> Power>
WEFT_INLINE auto scalbln(X&& x, Power&& power) {
  return weft::ldexp(std::forward<X>(x), std::forward<Power>(power));
}

template <class X, detail::TensorOperands<X> Target>
WEFT_INLINE auto nexttoward(X&& x, Target&& target) {
  return weft::nextafter(std::forward<X>(x), std::forward<Target>(target));
}

}  // namespace WEFT_ISA
}  // namespace weft
