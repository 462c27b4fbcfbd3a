#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "weft/core/config.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

// The 16-bit formats' conversions, branch-free so that one text serves scalars and compiler vectors. `Float` and
// `Bits` are float and uint32_t, or vectors of them; a 16-bit pattern sits in the low half of its `Bits`.

struct HalfFormat {
  template <class Float, class Bits>
  WEFT_INLINE static constexpr Float decode(Bits half) {
    const Bits shifted = (half & 0x7fffU) << 13U;
    const Bits normal = shifted + (112U << 23U);
    const Bits special = shifted | 0x7f800000U;
    const auto subnormal = __builtin_bit_cast(Bits, __builtin_bit_cast(Float, shifted + (113U << 23U)) - 0x1p-14F);
    const Bits finite = shifted < (1U << 23U) ? subnormal : normal;
    return __builtin_bit_cast(Float, (shifted >= (31U << 23U) ? special : finite) | ((half & 0x8000U) << 16U));
  }

  template <class Bits, class Float>
  WEFT_INLINE static constexpr Bits encode(Float value) {
    const auto bits = __builtin_bit_cast(Bits, value);
    const Bits magnitude = bits & 0x7fffffffU;
    // The last place of 0.5 is that of a subnormal half, so the addition does the rounding.
    const Bits subnormal = __builtin_bit_cast(Bits, __builtin_bit_cast(Float, magnitude) + 0.5F) - (126U << 23U);
    const Bits normal = (magnitude - (112U << 23U) + 0xfffU + ((magnitude >> 13U) & 1U)) >> 13U;
    const Bits special = magnitude > 0x7f800000U ? Bits{} + 0x7e00U : Bits{} + 0x7c00U;
    const Bits finite = magnitude < (113U << 23U) ? subnormal : normal;
    return (magnitude >= (143U << 23U) ? special : finite) | ((bits >> 16U) & 0x8000U);
  }
};

struct BrainFormat {
  template <class Float, class Bits>
  WEFT_INLINE static constexpr Float decode(Bits brain) {
    return __builtin_bit_cast(Float, brain << 16U);
  }

  template <class Bits, class Float>
  WEFT_INLINE static constexpr Bits encode(Float value) {
    const auto bits = __builtin_bit_cast(Bits, value);
    const Bits rounded = bits + 0x7fffU + ((bits >> 16U) & 1U);
    return ((bits & 0x7fffffffU) > 0x7f800000U ? bits | 0x400000U : rounded) >> 16U;
  }
};

}  // namespace detail::inline WEFT_ISA

/// A 16-bit floating-point storage type. It converts to float, where its arithmetic happens.
template <int ExponentBits>
struct ShortFloat {
  std::uint16_t bits;

  ShortFloat() = default;
  /// Rounds to nearest, ties to even.
  WEFT_INLINE constexpr ShortFloat(float value)
      : bits(static_cast<std::uint16_t>(Format::template encode<std::uint32_t>(value))) {}
  WEFT_INLINE constexpr operator float() const { return Format::template decode<float>(std::uint32_t{bits}); }

  WEFT_INLINE constexpr ShortFloat& operator+=(float other) { return *this = float(*this) + other; }
  WEFT_INLINE constexpr ShortFloat& operator-=(float other) { return *this = float(*this) - other; }
  WEFT_INLINE constexpr ShortFloat& operator*=(float other) { return *this = float(*this) * other; }
  WEFT_INLINE constexpr ShortFloat& operator/=(float other) { return *this = float(*this) / other; }

  using Format = std::conditional_t<ExponentBits == 5, detail::HalfFormat, detail::BrainFormat>;
};

using float16 = ShortFloat<5>;
using bfloat16 = ShortFloat<8>;

}  // namespace weft

/// What is not declared here, such as the rounding style and the presence of infinities, is as for float.
template <int ExponentBits>
class std::numeric_limits<weft::ShortFloat<ExponentBits>> : public std::numeric_limits<float> {
  using Short = weft::ShortFloat<ExponentBits>;
  static constexpr int mantissa_bits = 15 - ExponentBits;
  static constexpr int infinite = ((1 << ExponentBits) - 1) << mantissa_bits;

  WEFT_INLINE static constexpr Short of_bits(int bits) {
    return __builtin_bit_cast(Short, static_cast<std::uint16_t>(bits));
  }

 public:
  static constexpr bool is_iec559 = ExponentBits == 5;
  static constexpr int digits = mantissa_bits + 1;
  static constexpr int digits10 = ExponentBits == 5 ? 3 : 2;
  static constexpr int max_digits10 = digits10 + 2;
  static constexpr int max_exponent = 1 << (ExponentBits - 1);
  static constexpr int min_exponent = 3 - max_exponent;
  static constexpr int max_exponent10 = ExponentBits == 5 ? 4 : 38;
  static constexpr int min_exponent10 = ExponentBits == 5 ? -4 : -37;

  WEFT_INLINE static constexpr Short(min)() noexcept { return of_bits(1 << mantissa_bits); }
  WEFT_INLINE static constexpr Short(max)() noexcept { return of_bits(infinite - 1); }
  WEFT_INLINE static constexpr Short lowest() noexcept { return of_bits(0x8000 | (infinite - 1)); }
  WEFT_INLINE static constexpr Short epsilon() noexcept { return 1.0F / (1 << mantissa_bits); }
  WEFT_INLINE static constexpr Short round_error() noexcept { return 0.5F; }
  WEFT_INLINE static constexpr Short infinity() noexcept { return of_bits(infinite); }
  WEFT_INLINE static constexpr Short quiet_NaN() noexcept { return of_bits(infinite | 1 << (mantissa_bits - 1)); }
  WEFT_INLINE static constexpr Short signaling_NaN() noexcept { return of_bits(infinite | 1); }
  WEFT_INLINE static constexpr Short denorm_min() noexcept { return of_bits(1); }
};
