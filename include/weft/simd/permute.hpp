#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "weft/simd/native.hpp"

// Shuffles whose pattern is known only at run time.

namespace weft::simd::inline WEFT_ISA {

#if defined(__SSSE3__) || defined(__aarch64__)
inline constexpr bool has_permute = true;
#else
inline constexpr bool has_permute = false;
#endif

/// What processors permute to move a T: the 32-bit words of a whole register, or 16 bytes.
template <class T>
using PermuteWords = std::conditional_t<sizeof(T) >= 4, Pack<std::uint32_t>, Pack<std::uint8_t, 16>>;

/// Word `i` of the result is word `sources[i]` of `x`. Each source is less than the number of words.
template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> permute_words(Pack<T, N> x, PermuteWords<T> sources) {
  // Unqualified, because xsimd declares no swizzle where it has no batches.
  const auto permute = [](auto words, auto numbers) WEFT_INLINE_LAMBDA { return swizzle(words, numbers); };
  return bits_as<T>(via_xsimd(permute, bits_as<typename PermuteWords<T>::Value>(x), sources));
}

}  // namespace weft::simd::inline WEFT_ISA
