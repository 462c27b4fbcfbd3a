#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/simd/native.hpp"
#include "weft/simd/pack.hpp"

namespace weft::simd::inline WEFT_ISA {

/// `clamp(round(x) + zero_point, low, high)` with ties to even, where NaN counts as 0. The last three are whole numbers
/// of at most 16 bits, and only the low 16 bits of each result count.
template <std::size_t N>
WEFT_INLINE Pack<std::int32_t, N> round_to_storage(Pack<float, N> x, Pack<float, N> zero_point, float low, float high) {
  // Adding the shift rounds. What is too large for that stays too large for the limits.
  constexpr float shift = rounding_shift<float>;
  const auto shifted = select(is_nan(x), Pack<float, N>{}, x) + splat<float, N>(shift) + zero_point;
  return bits_as<std::int32_t>(at_most(at_least(shifted, splat<float, N>(shift + low)), splat<float, N>(shift + high)));
}

/// The float nearest to `a + b`, even where that sum overflows int32.
template <std::size_t N>
WEFT_INLINE Pack<float, N> sum_as_float(Pack<std::int32_t, N> a, Pack<std::int32_t, N> b) {
  using Integers = Pack<std::int32_t, N>;
  const Integers sum = a + b;
  const auto overflows = Integers{(a.raw ^ sum.raw) & (b.raw ^ sum.raw)} < Integers{};
  if (first_lane(overflows) >= Index{N}) [[likely]]
    return convert_wide<float>(sum);
  // Half of it fits. The bit that falls off stays as an odd last one, so that it rounds as the whole would.
  const Integers half = {((a.raw & b.raw) + ((a.raw ^ b.raw) >> 1)) | (sum.raw & 1)};
  return select(overflows, convert_wide<float>(half) * splat<float, N>(2), convert_wide<float>(sum));
}

}  // namespace weft::simd::inline WEFT_ISA
