#pragma once

#include <concepts>
#include <cstdint>

#include "weft/core/dtype.hpp"
#include "weft/simd/pack.hpp"

// Instructions that multiply the narrow numbers in each 32-bit word of two vectors, and add the products to that lane.

namespace weft::simd::inline WEFT_ISA {

template <class T>
concept Byte = std::same_as<T, std::int8_t> || std::same_as<T, std::uint8_t>;

template <class A, class B>
inline constexpr bool has_dot = false;

#if WEFT_VECTOR_BYTES == 64 && defined(__AVX512VNNI__)
template <Byte A, Byte B>
inline constexpr bool has_dot<A, B> = true;
#endif
#if WEFT_VECTOR_BYTES == 64 && defined(__AVX512BF16__)
template <>
inline constexpr bool has_dot<bfloat16, bfloat16> = true;
#endif

/// `b` holds elements of type B. So does `a`, except that bytes have the other signedness there.
/// These are not intrinsics because g++ 12 copies the accumulator around each of those.
template <class B, class Sums, class Words>
WEFT_INLINE Sums add_dots(Sums sums, [[maybe_unused]] Words a, [[maybe_unused]] Words b) {
#if WEFT_VECTOR_BYTES == 64
  if constexpr (std::same_as<B, bfloat16>) {
    asm("vdpbf16ps {%2, %1, %0|%0, %1, %2}" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
  } else if constexpr (std::same_as<B, std::int8_t>) {
    asm("vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
  } else {
    return add_dots<std::int8_t>(sums, b, a);
  }
#endif
  return sums;
}

}  // namespace weft::simd::inline WEFT_ISA
