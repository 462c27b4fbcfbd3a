#pragma once

#include <cstdint>

#include "weft/core/dims.hpp"
#include "weft/core/dtype.hpp"

// What types hold quantized values, and what type holds sums of their products.

namespace weft::detail::inline WEFT_ISA {

constexpr bool is_byte(DType type) { return type == DType::int8 || type == DType::uint8; }

/// Integers of 8 or 16 bits.
constexpr bool is_narrow_integer(DType type) { return is_integer(type) && size_of(type) <= 2; }

/// Those, and int32 for biases.
constexpr bool is_quantized_storage(DType type) { return is_narrow_integer(type) || type == DType::int32; }

/// The limits of an integer type of at most 32 bits.
constexpr Index lowest_stored(DType type) { return is_unsigned(type) ? 0 : -(Index{1} << (8 * size_of(type) - 1)); }
constexpr Index highest_stored(DType type) { return lowest_stored(type) + (Index{1} << (8 * size_of(type))) - 1; }

/// The largest magnitude of `(a - a_zero) * (b - b_zero)` for narrow integers.
constexpr Index largest_product(DType a, DType b) {
  return (highest_stored(a) - lowest_stored(a)) * (highest_stored(b) - lowest_stored(b));
}

/// Whether a sum of `depth` such products can overflow int32. Bytes of a depth that is not known count as fitting.
constexpr bool needs_wide_sums(DType a, DType b, Index depth) {
  if (!is_narrow_integer(a) || !is_narrow_integer(b)) return true;
  return depth == dyn ? !is_byte(a) || !is_byte(b) : depth > INT32_MAX / largest_product(a, b);
}

}  // namespace weft::detail::inline WEFT_ISA
