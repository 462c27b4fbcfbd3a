#pragma once

#include <concepts>
#include <type_traits>

#include "weft/core/config.hpp"

// What keeps arithmetic on packs as it is written under -ffast-math. That flag regroups sums, which undoes rounding
// shifts and pairwise sums, and estimates quotients and roots, which breaks ties and the division of integers.

namespace weft::simd::inline WEFT_ISA {

#ifdef WEFT_FAST_MATH
template <class T>
inline constexpr bool needs_strict_sums = std::floating_point<T>;
#else
template <class T>
inline constexpr bool needs_strict_sums = false;
#endif

// clang defines no macro for `-ffast-math -fno-finite-math-only`, which estimates too. WebAssembly has no estimates.
#if (defined(WEFT_FAST_MATH) || defined(__clang__)) && !defined(__wasm__)
template <class T>
inline constexpr bool needs_strict_quotients = std::floating_point<T>;
#else
template <class T>
inline constexpr bool needs_strict_quotients = false;
#endif

// Each gives `a` the result of an instruction. The braces hold x86's two assembler dialects.
#if defined(__wasm__)
#define WEFT_DIVIDE(x86, arm) a /= b
#define WEFT_ROOT(x86, arm) static_assert(needs_strict_quotients<T>)
#elif defined(__aarch64__)
#define WEFT_DIVIDE(x86, arm) asm("fdiv %0." arm ", %1." arm ", %2." arm : "=w"(a) : "w"(a), "w"(b))
#define WEFT_ROOT(x86, arm) asm("fsqrt %0." arm ", %1." arm : "=w"(a) : "w"(a))
#elif defined(__AVX__)
#define WEFT_DIVIDE(x86, arm) asm("vdiv" x86 " {%2, %1, %0|%0, %1, %2}" : "=v"(a) : "v"(a), "v"(b))
#define WEFT_ROOT(x86, arm) asm("vsqrt" x86 " {%1, %0|%0, %1}" : "=v"(a) : "v"(a))
#else
#define WEFT_DIVIDE(x86, arm) asm("div" x86 " {%1, %0|%0, %1}" : "+x"(a) : "x"(b))
#define WEFT_ROOT(x86, arm) asm("sqrt" x86 " %0, %0" : "+x"(a))
#endif

/// The type in which an `asm` takes a compiler vector. One of under 16 bytes must pass for a scalar.
template <class Raw>
using InRegister = std::conditional_t<(sizeof(Raw) >= 16), Raw, std::conditional_t<sizeof(Raw) == 4, float, double>>;

template <class T, class Raw>
WEFT_INLINE Raw strict_quotient(Raw dividend, Raw divisor) {
  auto a = __builtin_bit_cast(InRegister<Raw>, dividend);
  const auto b = __builtin_bit_cast(InRegister<Raw>, divisor);
  if constexpr (sizeof(T) == 4) {
    WEFT_DIVIDE("ps", "4s");
  } else {
    WEFT_DIVIDE("pd", "2d");
  }
  return __builtin_bit_cast(Raw, a);
}

template <class T, class Raw>
WEFT_INLINE Raw strict_root(Raw square) {
  auto a = __builtin_bit_cast(InRegister<Raw>, square);
  if constexpr (sizeof(T) == 4) {
    WEFT_ROOT("ps", "4s");
  } else {
    WEFT_ROOT("pd", "2d");
  }
  return __builtin_bit_cast(Raw, a);
}

#undef WEFT_ROOT
#undef WEFT_DIVIDE

}  // namespace weft::simd::inline WEFT_ISA
