#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "weft/core/dtype.hpp"
#include "weft/core/sign.hpp"

// The simplifications that signs allow. Each is exact, apart from a NaN's sign and payload.

namespace weft::detail::inline WEFT_ISA {

/// What is known of an operand once it is converted to the type in which the operands meet.
struct OperandFacts {
  Signs signs;
  bool constant = false;     ///< all its elements are one known value, which is not NaN
  std::int64_t integer = 0;  ///< that value, if it is an integer or a bool
};

enum class Becomes : std::uint8_t {
  itself,
  operand,       ///< `operand`
  constant,      ///< `number`
  unary,         ///< `name` applied to operand 0
  binary,        ///< `name` applied to both operands
  with_constant  ///< `name` applied to operand 0 and `number`
};

/// What a node becomes. The caller keeps the node's type and shape, and drops no operand that has side effects.
struct Simplification {
  Becomes becomes = Becomes::itself;
  std::string_view text = {};  ///< the rule in words
  std::size_t operand = 0;
  std::string_view name = {};
  std::int64_t number = 0;
};

constexpr bool is_at_least_zero(const OperandFacts& x) { return !may_be(x.signs.sign, Sign::negative); }
constexpr bool is_at_most_zero(const OperandFacts& x) { return !may_be(x.signs.sign, Sign::positive); }
constexpr bool is_never_zero(const OperandFacts& x) { return !may_be(x.signs.sign, Sign::zero); }

/// A float whose sign is zero may still be NaN.
constexpr bool is_exactly_zero(DType type, const OperandFacts& x) {
  return x.signs.sign == Sign::zero && (x.constant || !is_floating(type));
}

constexpr Simplification simplify_abs(DType type, const OperandFacts& x) {
  if (x.signs.sign_bit_clear) return {Becomes::operand, "abs(x) is x"};
  if (is_at_most_zero(x) && (is_integer(type) || is_never_zero(x)))
    return {Becomes::unary, "abs(x) is -x", 0, "negate"};
  return {};
}

constexpr Simplification simplify_relu(DType type, const OperandFacts& x) {
  if (is_at_least_zero(x)) return {Becomes::operand, "relu(x) is x"};
  if (is_integer(type) && is_at_most_zero(x)) return {Becomes::constant, "relu(x) is 0"};
  return {};
}

constexpr Simplification simplify_extreme(bool maximum, DType type, const OperandFacts& a, const OperandFacts& b) {
  for (std::size_t kept = 0; kept < 2; ++kept) {
    const OperandFacts& high = (kept == 0) == maximum ? a : b;
    const OperandFacts& low = (kept == 0) == maximum ? b : a;
    const bool exact = is_integer(type) || ((kept == 0 ? b : a).constant && (is_never_zero(a) || is_never_zero(b)));
    if (exact && is_at_least_zero(high) && is_at_most_zero(low)) {
      return {Becomes::operand, maximum ? "maximum is one operand" : "minimum is one operand", kept};
    }
  }
  return {};
}

/// For `high < low`, or with `negated` for `high >= low`.
constexpr Simplification simplify_order(bool negated, DType type, const OperandFacts& high, const OperandFacts& low) {
  if (!is_at_least_zero(high) || !is_at_most_zero(low)) return {};
  if (!negated) return {Becomes::constant, "x < 0 is false"};
  return is_floating(type) ? Simplification{} : Simplification{Becomes::constant, "x >= 0 is true", 0, {}, 1};
}

constexpr Simplification simplify_division(bool quotient, bool floors, const OperandFacts& a, const OperandFacts& b) {
  const auto divisor = static_cast<std::uint64_t>(b.integer);
  if (b.constant && is_at_least_zero(b) && std::has_single_bit(divisor) && (floors || is_at_least_zero(a))) {
    if (quotient) return {Becomes::with_constant, "a division is a shift", 0, "right_shift", std::countr_zero(divisor)};
    return {Becomes::with_constant, "a remainder is a mask", 0, "bitwise_and", static_cast<std::int64_t>(divisor - 1)};
  }
  if (!floors || !is_at_least_zero(a) || !is_at_least_zero(b)) return {};
  return {Becomes::binary, quotient ? "floor_div is trunc_div" : "mod is rem", 0, quotient ? "trunc_div" : "rem"};
}

constexpr Simplification simplify_sum(DType type, const OperandFacts& a, const OperandFacts& b) {
  for (std::size_t kept = 0; kept < 2; ++kept) {
    const OperandFacts& x = kept == 0 ? a : b;
    if (is_exactly_zero(type, kept == 0 ? b : a) &&
        (!is_floating(type) || x.signs.sign_bit_clear || is_never_zero(x))) {
      return {Becomes::operand, "x + 0 is x", kept};
    }
  }
  return {};
}

/// For the elementwise operator with this name in `ops/`, whose operands meet in `type`. `a` and `b` are its first two.
constexpr Simplification simplification_of(std::string_view name, DType type, const OperandFacts& a,
                                           const OperandFacts& b = {}) {
  if (name == "add") return simplify_sum(type, a, b);
  if (name == "multiply") {
    const bool vanishes = is_integer(type) && (is_exactly_zero(type, a) || is_exactly_zero(type, b));
    return vanishes ? Simplification{Becomes::constant, "x * 0 is 0"} : Simplification{};
  }
  if (name == "abs") return simplify_abs(type, a);
  if (name == "relu") return simplify_relu(type, a);
  if (name == "maximum" || name == "minimum") return simplify_extreme(name == "maximum", type, a, b);
  if (name == "less" || name == "greater_equal") return simplify_order(name != "less", type, a, b);
  if (name == "greater" || name == "less_equal") return simplify_order(name != "greater", type, b, a);
  if (name == "where" && a.constant) return {Becomes::operand, "where is one branch", a.integer != 0 ? 1U : 2U};
  if (!is_integer(type)) return {};
  if (name == "floor_div" || name == "mod") return simplify_division(name != "mod", true, a, b);
  if (name == "trunc_div" || name == "rem") return simplify_division(name != "rem", false, a, b);
  return {};
}

}  // namespace weft::detail::inline WEFT_ISA
