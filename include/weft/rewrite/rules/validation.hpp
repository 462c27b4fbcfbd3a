#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "weft/kernels/window.hpp"
#include "weft/rewrite/rules/target.hpp"
#include "weft/rewrite/rules/type_support.hpp"

// How one operator violates a target.

namespace weft {

struct ValidationOptions {
  /// Also require the profile or extension that each operator needs, no unsigned type, and TOSA's own conditions.
  bool strict_op_spec_alignment = false;
  /// Accept operators and combinations of types that no profile or extension lists.
  bool allow_invalid_op_datatype_combinations = false;
};

namespace detail::inline WEFT_ISA {

struct OperatorFacts {
  std::string_view name;  ///< as in `ops/`; a tensor by itself is "input" or "const"
  std::span<const TensorFacts> operands;
  TensorFacts result;
  bool elementwise = false;
  bool quantization = false;         ///< it may use unsigned types, and its combination of types is not looked up
  bool variable_parameters = false;  ///< a zero point or pad value is not a constant
  bool negative_padding = false;
  bool extents_come_later = false;  ///< `dyn` means not known yet, as in a type, and so violates nothing
  Window window = {};
  double resize_scale = 0;  ///< the largest ratio of an output extent to its input's
  int nesting = 0;
};

enum class Violation : std::uint8_t {
  double_type,
  unsigned_type,
  unlisted_types,
  variable_parameter,
  dynamic_shape,
  rank,
  window,
  padding,
  stride,
  resize_scale,
  tensor_bytes,
  operand_count,
  nesting,
  missing_profile,
  missing_extension,
  unequal_ranks,
  zero_extent,
  negative_padding,
};

inline constexpr std::string_view violation_texts[] = {
    "double is not a legal element type",
    "an unsigned type is legal only at quantization nodes, and under strict alignment nowhere",
    "no profile or extension lists this operator with these types",
    "a zero point or pad value must be a constant without the extension dynamic",
    "level 8k needs static shapes",
    "level 8k allows at most 6 axes",
    "level 8k allows a window times its dilation of at most 8192",
    "level 8k allows a padding of at most 8192",
    "level 8k allows a stride of at most 8192",
    "level 8k allows a resize scale of at most 256",
    "level 8k needs tensors of less than 2^31 bytes",
    "level 8k allows at most 64 operands",
    "level 8k needs a nesting depth under 6",
    "the target lacks the profile that these types need",
    "the target lacks the extension that these types need",
    "the operands of an elementwise operator need equal ranks",
    "no extent may be 0",
    "no padding may be negative",
};

constexpr std::string_view to_string(Violation violation) {
  return violation_texts[static_cast<std::size_t>(violation)];
}

struct Violations {
  std::uint32_t bits = 0;
  Support needed;

  constexpr void add(Violation violation, bool violated) {
    bits |= violated ? 1U << static_cast<unsigned>(violation) : 0;
  }
  constexpr bool has(Violation violation) const { return ((bits >> static_cast<unsigned>(violation)) & 1U) != 0; }
  constexpr bool empty() const { return bits == 0; }

  /// Calls `visit(text)` with a sentence for each.
  template <class Visit>
  void describe(const Visit& visit) const {
    for (std::size_t number = 0; number < std::size(violation_texts); ++number) {
      const auto violation = static_cast<Violation>(number);
      if (!has(violation)) continue;
      std::string text(to_string(violation));
      std::string_view separator = ": ";
      const auto add_name = [&](std::string_view name) { text.append(std::exchange(separator, ", ")).append(name); };
      if (violation == Violation::missing_profile) for_each_name(needed.profiles, profile_names, add_name);
      if (violation == Violation::missing_extension) for_each_name(needed.extensions, extension_names, add_name);
      visit(text);
    }
  }
};

constexpr void check_level_8k(Violations& found, const TensorFacts& tensor, bool extents_come_later) {
  auto bytes = static_cast<double>(size_of(tensor.type));
  bool known = true;
  for (const Index extent : tensor.shape) {
    known &= extent != dyn;
    bytes *= static_cast<double>(extent);
  }
  found.add(Violation::dynamic_shape, !known && !extents_come_later);
  found.add(Violation::rank, tensor.shape.size() > 6);
  found.add(Violation::tensor_bytes, known && bytes >= 0x1p31);
}

constexpr void check_level_8k(Violations& found, const OperatorFacts& op) {
  constexpr Index limit = 8192;
  check_level_8k(found, op.result, op.extents_come_later);
  for (const TensorFacts& operand : op.operands) check_level_8k(found, operand, op.extents_come_later);
  for (const WindowAxis& axis : op.window) {
    found.add(Violation::window, axis.taps > limit || axis.taps * axis.dilation > limit);
    found.add(Violation::padding, greater(axis.before, axis.after) > limit);
    found.add(Violation::stride, axis.stride > limit);
  }
  found.add(Violation::resize_scale, op.resize_scale > 256);
  found.add(Violation::operand_count, op.operands.size() > 64);
  found.add(Violation::nesting, op.nesting >= 6);
}

constexpr Violations violations_of(const OperatorFacts& op, const weft::Target& target, ValidationOptions options) {
  const bool strict = options.strict_op_spec_alignment;
  Violations found;
  const auto check_tensor = [&](const TensorFacts& tensor) {
    found.add(Violation::double_type, tensor.type == DType::float64);
    found.add(Violation::unsigned_type, is_unsigned(tensor.type) && (strict || !op.quantization));
    found.add(Violation::unequal_ranks, strict && op.elementwise && tensor.shape.size() != op.result.shape.size());
    for (const Index extent : tensor.shape) found.add(Violation::zero_extent, strict && extent == 0);
  };
  check_tensor(op.result);
  for (const TensorFacts& operand : op.operands) check_tensor(operand);

  if (!op.quantization && !found.has(Violation::double_type)) {
    found.needed = support_of(op.name, op.operands, op.result.type);
    const bool listed = found.needed.profiles != Profile::none;
    found.add(Violation::unlisted_types, !listed && !options.allow_invalid_op_datatype_combinations);
    found.add(Violation::missing_profile, strict && listed && !has_any(target.profiles, found.needed.profiles));
    found.add(Violation::missing_extension,
              strict && listed && (target.extensions | found.needed.extensions) != target.extensions);
  }
  found.add(Violation::variable_parameter, op.variable_parameters && !has_any(target.extensions, Extension::dynamic));
  found.add(Violation::negative_padding, strict && op.negative_padding);
  if (target.level == TargetLevel::eight_k) check_level_8k(found, op);
  return found;
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft
