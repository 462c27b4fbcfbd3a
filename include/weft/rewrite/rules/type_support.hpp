#pragma once

#include <span>
#include <string_view>

#include "weft/core/dims.hpp"
#include "weft/core/dtype.hpp"
#include "weft/rewrite/rules/target.hpp"

// Which profile or extension lists an operator's combination of types. An operator that TOSA lacks but can compose,
// such as softmax, counts as its parts do.

namespace weft::detail::inline WEFT_ISA {

struct TensorFacts {
  DType type;
  Dims shape;
};

/// What a combination of types needs: one of the profiles, and all the extensions. With no profile, none lists it.
struct Support {
  Profile profiles = Profile::none;
  Extension extensions = Extension::none;
};

/// Operators that take the same types. `narrow` is what they need for int8, and with `for_int16` for int16.
struct OperatorFamily {
  std::string_view names;
  Profile boolean, narrow, int32;
  bool floats;
  Extension for_int16 = Extension::none;
};

inline constexpr OperatorFamily operator_families[] = {
    {"const input output copy unbound assume", Profile::both, Profile::both, Profile::both, true},
    {"where pad reshape flip slice tile permute broadcast squeeze unsqueeze tril triu", Profile::both, Profile::pro_int,
     Profile::pro_int, true},
    {"concat stack", Profile::both, Profile::pro_int, Profile::pro_int, true, Extension::int16},
    {"add subtract multiply square", Profile::none, Profile::none, Profile::both, true},
    {"maximum minimum abs sign sum equal not_equal less less_equal greater greater_equal", Profile::none, Profile::none,
     Profile::pro_int, true},
    {"negate max min gather embedding take_along_axis", Profile::none, Profile::pro_int, Profile::pro_int, true},
    {"clamp relu max_pool avg_pool adaptive_avg_pool argmax argmin upsample_nearest upsample_bilinear", Profile::none,
     Profile::pro_int, Profile::none, true, Extension::int16},
    {"trunc_div", Profile::none, Profile::none, Profile::both, false},
    {"floor_div ceil_div mod rem", Profile::none, Profile::none, Profile::pro_int, false},
    {"bitwise_and bitwise_or bitwise_xor bitwise_not right_shift", Profile::none, Profile::pro_int, Profile::pro_int,
     false},
    {"left_shift", Profile::none, Profile::both, Profile::both, false},
    {"logical_and logical_or logical_not any all", Profile::both, Profile::none, Profile::none, false},
    {"divide pow sqrt rsqrt exp log tanh erf sigmoid sin cos floor ceil fabs prod mean var stddev logsumexp softmax "
     "log_softmax gelu silu elu leaky_relu prelu softplus hardswish hardsigmoid batch_norm layer_norm rms_norm "
     "group_norm attention matmul conv conv_transpose sum_pool",
     Profile::none, Profile::none, Profile::none, true},
};

/// Whether `word` is one of the words, which are separated by spaces.
constexpr bool is_among(std::string_view word, std::string_view words) {
  for (std::size_t at = words.find(word); at != std::string_view::npos; at = words.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' ')) return true;
  }
  return false;
}

constexpr Support support_in(const OperatorFamily& family, DType type) {
  if (is_floating(type)) {
    if (!family.floats || type == DType::float64) return {};
    return {Profile::pro_fp, type == DType::bfloat16 ? Extension::bf16 : Extension::none};
  }
  if (type == DType::boolean) return {family.boolean};
  if (size_of(type) <= 2) return {family.narrow, size_of(type) == 2 ? family.for_int16 : Extension::none};
  if (size_of(type) == 4 || family.int32 == Profile::none) return {family.int32};
  return {Profile::both, Extension::int64};
}

constexpr Support support_of_cast(DType from, DType to) {
  const auto either = [=](DType type) { return from == type || to == type; };
  if (from == to) return support_in(operator_families[0], to);
  if (either(DType::float64) || (is_short_float(from) && is_short_float(to))) return {};
  if (size_of(from) == 8 || size_of(to) == 8) {
    return either(DType::int32) ? Support{Profile::both, Extension::int64} : Support{};
  }
  if (!is_floating(from) && !is_floating(to)) return {Profile::pro_int};
  if (either(DType::boolean)) return {};
  return {Profile::pro_fp, either(DType::bfloat16) ? Extension::bf16 : Extension::none};
}

/// Targets know integers only by their width.
constexpr DType signless(DType type) { return is_unsigned(type) ? integer_type(true, size_of(type)) : type; }

/// For the operator with this name in `ops/`. Operands that the operator would convert count as the type they meet in.
constexpr Support support_of(std::string_view name, std::span<const TensorFacts> operands, DType given_result) {
  const DType result = signless(given_result);
  const DType first = operands.empty() ? result : signless(operands[0].type);
  if (name == "cast") return support_of_cast(first, result);
  if (is_among(name, "matmul conv conv_transpose") && is_integer(first)) {
    const bool bytes = first == DType::int8 && operands.size() > 1 && size_of(operands[1].type) == 1;
    return {bytes && result == DType::int32 ? Profile::pro_int : Profile::none};
  }
  const bool finds_positions = is_among(name, "argmax argmin");
  const bool takes_positions = is_among(name, "gather embedding take_along_axis");
  DType type = finds_positions ? first : result;
  bool wide_positions = finds_positions && result == DType::int64;
  for (const TensorFacts& operand : operands) {
    if (result == DType::boolean) type = promote(type, signless(operand.type));
    wide_positions |= takes_positions && &operand != operands.data() && signless(operand.type) == DType::int64;
  }
  if (finds_positions && wide_positions && is_integer(type)) return {Profile::both, Extension::int64};
  if (takes_positions && type == DType::int64)
    return wide_positions ? Support{Profile::pro_int, Extension::int64} : Support{};
  for (const OperatorFamily& family : operator_families) {
    if (!is_among(name, family.names)) continue;
    const Support support = support_in(family, type);
    return {support.profiles, support.extensions | (wide_positions ? Extension::int64 : Extension::none)};
  }
  return {};
}

}  // namespace weft::detail::inline WEFT_ISA
