#pragma once

#include <concepts>
#include <cstdint>

#include "weft/core/dtype.hpp"
#include "weft/simd/native.hpp"
#include "weft/simd/pack.hpp"

// Instructions that multiply the narrow numbers in each 32-bit word of two vectors, and add the products to that lane.

namespace weft::simd::inline WEFT_ISA {

using Word = std::uint32_t;

/// What such an instruction takes and gives. Kernels are templates on this, so that files built with and without an
/// extension share no symbol.
template <class LeftElement, class RightElement, class SumElement>
struct Dot {
  using Left = LeftElement;
  using Right = RightElement;
  using Sum = SumElement;
  static constexpr Index per_word = sizeof(Word) / sizeof(Left);
};

/// The best exact way to multiply bytes. Without an instruction for them they are widened first, since the byte
/// multiply-add of SSSE3 and AVX2 clips each pair of products to 16 bits.
#if (WEFT_VECTOR_BYTES == 64 && defined(__AVX512VNNI__)) || (WEFT_VECTOR_BYTES == 32 && defined(__AVXVNNI__))
using ByteDot = Dot<std::uint8_t, std::int8_t, std::int32_t>;
#elif defined(__ARM_FEATURE_DOTPROD)
using ByteDot = Dot<std::int8_t, std::int8_t, std::int32_t>;
#else
using ByteDot = Dot<std::int16_t, std::int16_t, std::int32_t>;
#endif

using BrainDot = Dot<bfloat16, bfloat16, float>;

#if WEFT_VECTOR_BYTES == 64 && defined(__AVX512BF16__)
inline constexpr bool has_brain_dot = true;
#else
inline constexpr bool has_brain_dot = false;
#endif

#ifndef __aarch64__
/// In each word, the sum of the products of its two int16.
WEFT_INLINE Pack<std::int32_t> pair_products(Pack<Word> a, Pack<Word> b) {
  using Raw = Pack<std::int32_t>::Raw;
#if defined(__wasm_simd128__)
  return {wasm_i32x4_dot_i16x8(reinterpret_cast<Raw>(a.raw), reinterpret_cast<Raw>(b.raw))};
#elif defined(__wasm__)
  const auto high = [](auto words)
                        WEFT_INLINE_LAMBDA { return Pack<std::int32_t>{reinterpret_cast<Raw>(words) >> 16}; };
  return high(a.raw) * high(b.raw) + high(a.raw << 16U) * high(b.raw << 16U);
#elif WEFT_VECTOR_BYTES == 64
  return {reinterpret_cast<Raw>(_mm512_madd_epi16(bits_as<long long>(a).raw, bits_as<long long>(b).raw))};
#elif WEFT_VECTOR_BYTES == 32
  return {reinterpret_cast<Raw>(_mm256_madd_epi16(bits_as<long long>(a).raw, bits_as<long long>(b).raw))};
#else
  return {reinterpret_cast<Raw>(_mm_madd_epi16(bits_as<long long>(a).raw, bits_as<long long>(b).raw))};
#endif
}
#endif

/// All words of `left` must be the same, unless its elements are bytes.
template <class D, class Sums, class Words>
WEFT_INLINE Sums add_dots(Sums sums, Words left, Words right) {
#ifdef __aarch64__
  if constexpr (D::per_word == 4) {
    return {vdotq_s32(sums.raw, bits_as<std::int8_t>(left).raw, bits_as<std::int8_t>(right).raw)};
  } else {
    const int16x8_t pair = bits_as<std::int16_t>(left).raw;
    const int16x8_t joined = bits_as<std::int16_t>(right).raw;
    const int16x8_t apart = __builtin_shufflevector(joined, joined, 0, 2, 4, 6, 1, 3, 5, 7);
    return {vmlal_high_laneq_s16(vmlal_laneq_s16(sums.raw, vget_low_s16(apart), pair, 0), apart, pair, 1)};
  }
#elif defined(__wasm__)
  return sums + pair_products(left, right);
#else
  // These are not intrinsics because g++ 12 copies the accumulator around each of those.
  if constexpr (std::same_as<D, BrainDot>) {
    asm("vdpbf16ps {%2, %1, %0|%0, %1, %2}" : "+v"(sums.raw) : "v"(left.raw), "v"(right.raw));
  } else if constexpr (D::per_word == 4 && sizeof(Sums) == 64) {
    asm("vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+v"(sums.raw) : "v"(left.raw), "v"(right.raw));
  } else if constexpr (D::per_word == 4) {
    asm("%{vex%} vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+x"(sums.raw) : "x"(left.raw), "x"(right.raw));
  } else {
    sums = barrier(sums + pair_products(left, right));
  }
  return sums;
#endif
}

/// Adds up the integers in each word of `x`, which are of type T: the left or the right type of D.
template <class D, class T>
WEFT_INLINE Pack<std::int32_t> add_elements(Pack<std::int32_t> sums, Pack<T> x) {
  const Pack<Word> ones = bits_as<Word>(splat<T>(1));
  if constexpr (std::same_as<T, typename D::Right>) {
    return add_dots<D>(sums, ones, bits_as<Word>(x));
  } else {
    return add_dots<D>(sums, bits_as<Word>(x), ones);
  }
}

/// `sums + x * y` for lanes that fit int16, which x86 multiplies faster than wider ones.
template <class D, class Sums>
WEFT_INLINE Sums add_short_products(Sums sums, Sums x, Sums y) {
#if defined(__aarch64__) || defined(__wasm__)
  return sums + x * y;
#else
  const Pack<Word> low = {bits_as<Word>(y).raw & 0xffffU};
  if constexpr (D::per_word == 4 && sizeof(Sums) == 64) {
    asm("vpdpwssd {%2, %1, %0|%0, %1, %2}" : "+v"(sums.raw) : "v"(x.raw), "v"(low.raw));
    return sums;
  } else {
    return sums + pair_products(bits_as<Word>(x), low);
  }
#endif
}

}  // namespace weft::simd::inline WEFT_ISA
