#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "weft/graph/wide_types.hpp"
#include "weft/ops/activations.hpp"
#include "weft/ops/arithmetic.hpp"
#include "weft/ops/bitwise.hpp"
#include "weft/ops/bounds.hpp"
#include "weft/ops/cmath.hpp"
#include "weft/ops/cmath_parts.hpp"
#include "weft/ops/division.hpp"
#include "weft/ops/logic.hpp"
#include "weft/ops/math.hpp"
#include "weft/ops/numeric.hpp"
#include "weft/ops/special.hpp"

// Every elementwise operator but cast, assume and intrinsic. A line here gives it its rules and its steps.

namespace weft::detail::inline WEFT_ISA {

/// The promoted types that an operator's function accepts.
enum class Takes : std::uint8_t { anything, numbers, floats, wide_floats, integers, bits, bools };

constexpr bool accepts(Takes takes, DType type) {
  switch (takes) {
    case Takes::anything:
      return true;
    case Takes::numbers:
      return type != DType::boolean;
    case Takes::floats:
      return is_floating(type);
    case Takes::wide_floats:
      return is_floating(type) && !is_short_float(type);
    case Takes::integers:
      return is_integer(type);
    case Takes::bits:
      return !is_floating(type);
    case Takes::bools:
      return type == DType::boolean;
  }
  return false;
}

template <class Struct, std::size_t Operands, Takes Accepted>
struct Listed {
  using Op = Struct;
  static constexpr std::size_t arity = Operands;
  static constexpr Takes takes = Accepted;
  /// Whether bools have a step of their own. Otherwise they count as 0 and 1.
  static constexpr bool steps_on_bools = takes == Takes::bits || takes == Takes::bools || std::same_as<Op, IsZero>;
  /// Whether 8- and 16-bit integers have steps too. These wrap, so one step serves both signs.
  static constexpr bool steps_on_narrow = std::same_as<Op, Add> || std::same_as<Op, Sub> || std::same_as<Op, Mul>;

  std::string_view code;  ///< in JSON
};

// Each list is compiled apart.

void list_arithmetic(const auto& visit) {
  visit(Listed<Add, 2, Takes::anything>{"Add"});
  visit(Listed<Mul, 2, Takes::anything>{"Mul"});
  visit(Listed<Maximum, 2, Takes::anything>{"Maximum"});
  visit(Listed<Minimum, 2, Takes::anything>{"Minimum"});
  visit(Listed<Sub, 2, Takes::numbers>{"Sub"});
  visit(Listed<Div, 2, Takes::anything>{"Div"});
  visit(Listed<Negate, 1, Takes::numbers>{"Tasklet"});
  visit(Listed<Abs, 1, Takes::anything>{"Abs"});
  visit(Listed<Relu, 1, Takes::anything>{"ReLU"});
  visit(Listed<Clamp, 3, Takes::anything>{"Clamp"});
  visit(Listed<Where, 3, Takes::anything>{"ConditionalCopy"});
  visit(Listed<Square, 1, Takes::anything>{"Tasklet"});
  visit(Listed<Signum, 1, Takes::anything>{"Tasklet"});
  visit(Listed<Unbound, 1, Takes::anything>{"Tasklet"});
  visit(Listed<RoundTowards<Sign::negative>, 1, Takes::anything>{"CMath"});
  visit(Listed<RoundTowards<Sign::positive>, 1, Takes::anything>{"CMath"});
  visit(Listed<Fma, 3, Takes::anything>{"Tasklet"});
  visit(Listed<TruncDiv, 2, Takes::numbers>{"Tasklet"});
  visit(Listed<FloorDiv, 2, Takes::numbers>{"Tasklet"});
  visit(Listed<CeilDiv, 2, Takes::numbers>{"Tasklet"});
  visit(Listed<Rem, 2, Takes::numbers>{"Tasklet"});
  visit(Listed<Mod, 2, Takes::numbers>{"Tasklet"});
}

void list_logic(const auto& visit) {
  visit(Listed<Less, 2, Takes::anything>{"Tasklet"});
  visit(Listed<LessEqual, 2, Takes::anything>{"Tasklet"});
  visit(Listed<Greater, 2, Takes::anything>{"Tasklet"});
  visit(Listed<GreaterEqual, 2, Takes::anything>{"Tasklet"});
  visit(Listed<Equal, 2, Takes::anything>{"Tasklet"});
  visit(Listed<NotEqual, 2, Takes::anything>{"Tasklet"});
  visit(Listed<IsNan, 1, Takes::anything>{"Tasklet"});
  visit(Listed<IsInf, 1, Takes::anything>{"Tasklet"});
  visit(Listed<IsFinite, 1, Takes::anything>{"Tasklet"});
  visit(Listed<IsZero, 1, Takes::anything>{"LogicalNot"});
  visit(Listed<LogicalAnd, 2, Takes::bools>{"Tasklet"});
  visit(Listed<LogicalOr, 2, Takes::bools>{"Tasklet"});
  visit(Listed<BitAnd, 2, Takes::bits>{"Tasklet"});
  visit(Listed<BitOr, 2, Takes::bits>{"Tasklet"});
  visit(Listed<BitXor, 2, Takes::bits>{"Tasklet"});
  visit(Listed<BitNot, 1, Takes::bits>{"Tasklet"});
  visit(Listed<ShiftLeft, 2, Takes::integers>{"Tasklet"});
  visit(Listed<ShiftRight, 2, Takes::integers>{"Tasklet"});
}

void list_activations(const auto& visit) {
  visit(Listed<Sqrt, 1, Takes::anything>{"Sqrt"});
  visit(Listed<Rsqrt, 1, Takes::anything>{"Rsqrt"});
  visit(Listed<Exp, 1, Takes::anything>{"Exp"});
  visit(Listed<Log, 1, Takes::anything>{"CMath"});
  visit(Listed<Tanh, 1, Takes::anything>{"Tanh"});
  visit(Listed<Erf, 1, Takes::anything>{"Erf"});
  visit(Listed<Sigmoid, 1, Takes::anything>{"Sigmoid"});
  visit(Listed<Pow, 2, Takes::anything>{"Pow"});
  visit(Listed<Gelu, 1, Takes::floats>{"GELU"});
  visit(Listed<Silu, 1, Takes::floats>{"SiLU"});
  visit(Listed<HardSigmoid, 1, Takes::floats>{"HardSigmoid"});
  visit(Listed<HardSwish, 1, Takes::floats>{"HardSwish"});
  visit(Listed<Elu, 1, Takes::floats>{"Elu"});
  visit(Listed<Softplus, 1, Takes::floats>{"Softplus"});
  visit(Listed<LeakyRelu, 2, Takes::floats>{"LeakyReLU"});
}

void list_cmath(const auto& visit) {
  visit(Listed<Sin, 1, Takes::anything>{"CMath"});
  visit(Listed<Cos, 1, Takes::anything>{"CMath"});
  visit(Listed<Tan, 1, Takes::anything>{"CMath"});
  visit(Listed<Asin, 1, Takes::anything>{"CMath"});
  visit(Listed<Acos, 1, Takes::anything>{"CMath"});
  visit(Listed<Atan, 1, Takes::anything>{"CMath"});
  visit(Listed<Sinh, 1, Takes::anything>{"CMath"});
  visit(Listed<Cosh, 1, Takes::anything>{"CMath"});
  visit(Listed<Asinh, 1, Takes::anything>{"CMath"});
  visit(Listed<Acosh, 1, Takes::anything>{"CMath"});
  visit(Listed<Atanh, 1, Takes::anything>{"CMath"});
  visit(Listed<Exp2, 1, Takes::anything>{"CMath"});
  visit(Listed<Exp10, 1, Takes::anything>{"CMath"});
  visit(Listed<Expm1, 1, Takes::anything>{"CMath"});
  visit(Listed<Log2, 1, Takes::anything>{"CMath"});
  visit(Listed<Log10, 1, Takes::anything>{"CMath"});
  visit(Listed<Log1p, 1, Takes::anything>{"CMath"});
  visit(Listed<Logb, 1, Takes::anything>{"CMath"});
  visit(Listed<Cbrt, 1, Takes::anything>{"CMath"});
  visit(Listed<Erfc, 1, Takes::anything>{"CMath"});
  visit(Listed<Tgamma, 1, Takes::anything>{"CMath"});
  visit(Listed<Lgamma, 1, Takes::anything>{"CMath"});
  visit(Listed<Trunc, 1, Takes::anything>{"CMath"});
  visit(Listed<Round, 1, Takes::anything>{"CMath"});
  visit(Listed<RoundEven, 1, Takes::anything>{"CMath"});
  visit(Listed<Fabs, 1, Takes::anything>{"CMath"});
  visit(Listed<Ilogb, 1, Takes::anything>{"CMath"});
  visit(Listed<FrexpFraction, 1, Takes::anything>{"CMath"});
  visit(Listed<FrexpExponent, 1, Takes::anything>{"CMath"});
  visit(Listed<ModfFraction, 1, Takes::anything>{"CMath"});
  visit(Listed<Atan2, 2, Takes::anything>{"CMath"});
  visit(Listed<Hypot, 2, Takes::anything>{"CMath"});
  visit(Listed<Fmod, 2, Takes::anything>{"CMath"});
  visit(Listed<NearestRemainder, 2, Takes::anything>{"CMath"});
  visit(Listed<CopySign, 2, Takes::anything>{"CMath"});
  visit(Listed<Fdim, 2, Takes::anything>{"CMath"});
  visit(Listed<Fmax, 2, Takes::anything>{"CMath"});
  visit(Listed<Fmin, 2, Takes::anything>{"CMath"});
  visit(Listed<Ldexp, 2, Takes::anything>{"CMath"});
  visit(Listed<NextAfter<void>, 2, Takes::wide_floats>{"CMath"});
}

}  // namespace weft::detail::inline WEFT_ISA
