#pragma once

#include <cstdint>
#include <initializer_list>

#include "weft/core/config.hpp"
#include "weft/core/dtype.hpp"

namespace weft {

/// The classes that an expression's values may fall in: a set of negative, zero and positive. NaN is always possible.
enum class Sign : std::uint8_t {
  never = 0,
  negative = 1,
  zero = 2,
  non_positive = 3,
  positive = 4,
  non_zero = 5,
  non_negative = 6,
  any = 7,
};

inline namespace WEFT_ISA {

constexpr Sign operator|(Sign a, Sign b) {
  return static_cast<Sign>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}
constexpr Sign operator&(Sign a, Sign b) {
  return static_cast<Sign>(static_cast<unsigned>(a) & static_cast<unsigned>(b));
}

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

constexpr bool may_be(Sign sign, Sign classes) { return (sign & classes) != Sign::never; }

/// What is known of an expression's values.
struct Signs {
  Sign sign = Sign::any;
  bool sign_bit_clear = false;  ///< no value is negative or -0.0

  constexpr Signs() = default;
  constexpr Signs(Sign classes, bool clear = false) : sign(classes), sign_bit_clear(clear) {}
};

/// Adds what the element type itself implies.
constexpr Signs within(DType type, Signs known) {
  if (is_unsigned(type) || type == DType::boolean) {
    known.sign = may_be(known.sign, Sign::negative) ? Sign::non_negative : known.sign;
  }
  const Sign with_sign_bit = is_floating(type) ? Sign::non_positive : Sign::negative;
  return {known.sign, known.sign_bit_clear || !may_be(known.sign, with_sign_bit)};
}

/// Unites `rule` over the single classes in `sign`.
template <class Rule>
constexpr Sign for_classes(Sign sign, Rule rule) {
  Sign result = Sign::never;
  for (const Sign single : {Sign::negative, Sign::zero, Sign::positive}) {
    if (may_be(sign, single)) result = result | rule(single);
  }
  return result;
}

template <class Rule>
constexpr Sign for_classes(Sign a, Sign b, Rule rule) {
  return for_classes(a, [&](Sign x) { return for_classes(b, [&](Sign y) { return rule(x, y); }); });
}

constexpr Sign mirrored(Sign sign) {
  return for_classes(sign, [](Sign x) {
    if (x == Sign::zero) return x;
    return x == Sign::negative ? Sign::positive : Sign::negative;
  });
}

/// The class of an exact product of two single classes.
constexpr Sign product_class(Sign a, Sign b) {
  if (a == Sign::zero || b == Sign::zero) return Sign::zero;
  return a == b ? Sign::positive : Sign::negative;
}

/// The signs of a number in an expression of type T.
template <class T, class Number>
constexpr Signs literal_signs(Number number) {
  const auto value = static_cast<double>(number);
  if (value != value) return Sign::never;  // NOLINT(misc-redundant-expression): NaN
  if (value == 0) return within(dtype_v<T>, {Sign::zero, __builtin_bit_cast(std::uint64_t, value) == 0});
  // Half the smallest subnormal, and less, rounds to zero.
  constexpr DType type = dtype_v<T>;
  const double vanishes = type == DType::float16
                              ? 0x1.00001p-25
                              : (type == DType::bfloat16 ? 0x1.0001p-134 : (type == DType::float32 ? 0x1p-150 : 0));
  const Sign rounded = value <= vanishes && -value <= vanishes ? Sign::zero : Sign::never;
  return within(type, {(value > 0 ? Sign::positive : Sign::negative) | rounded, value > 0});
}

/// The signs that survive a conversion. Every operand passes through this rule on its way to the promoted type.
constexpr Signs cast_signs(DType from, DType to, Signs known) {
  if (from == to) return known;
  if (to == DType::boolean) return within(to, {});
  if (promote(from, to) == to) return within(to, known);
  if (!is_floating(from)) return within(to, {});
  const Sign kept = is_unsigned(to) ? known.sign & Sign::non_negative : known.sign;
  return within(to, {kept | Sign::zero, known.sign_bit_clear});
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft
