#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/simd/native.hpp"
#include "weft/simd/pack.hpp"

// g++ 12 wrongly reports the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace weft::simd::inline WEFT_ISA {

/// `clamp(round(x) + zero_point, low, high)` with ties to even, where NaN counts as 0. The last three are whole numbers
/// of at most 16 bits, and only the low 16 bits of each result count.
template <std::size_t N>
WEFT_INLINE Pack<std::int32_t, N> round_to_storage(Pack<float, N> x, Pack<float, N> zero_point, float low, float high) {
  // Adding the shift rounds. What is too large for that stays too large for the limits.
  constexpr float shift = rounding_shift<float>;
  const auto shifted = barrier(select(is_nan(x), Pack<float, N>{}, x) + splat<float, N>(shift)) + zero_point;
  return bits_as<std::int32_t>(at_most(at_least(shifted, splat<float, N>(shift + low)), splat<float, N>(shift + high)));
}

/// The same for four vectors that hold no NaN, into one of bytes. Narrowing with saturation does most of the work.
class ByteRounder {
 public:
  /// All three fit one type of byte.
  WEFT_INLINE ByteRounder(int zero_point, int low, int high)
      : most_(splat(static_cast<float>(high - zero_point))),
        least_(splat(static_cast<std::int16_t>(low - zero_point))),
        low_(splat(static_cast<std::uint8_t>(low))) {}

  WEFT_INLINE Pack<std::uint8_t> operator()(const Pack<float> (&x)[4]) const {
    return Pack<std::uint8_t>{above_least(x)} + low_;
  }

 private:
  using Bytes = Pack<std::uint8_t>::Raw;

#ifdef __aarch64__
  WEFT_INLINE Bytes above_least(const Pack<float> (&x)[4]) const {
    const auto half = [&](int first) WEFT_INLINE_LAMBDA {
      const auto rounded = [&](int at) WEFT_INLINE_LAMBDA { return vcvtnq_s32_f32(vminq_f32(x[at].raw, most_.raw)); };
      return vqsubq_s16(vqmovn_high_s32(vqmovn_s32(rounded(first)), rounded(first + 1)), least_.raw);
    };
    return vqmovun_high_s16(vqmovun_s16(half(0)), half(2));
  }
#elif defined(__wasm__)
  WEFT_INLINE Bytes above_least(const Pack<float> (&x)[4]) const {
    const Pack<float> least = like<Pack<float>>(least_.raw[0]);
    const auto quarter = [&](int at) WEFT_INLINE_LAMBDA {
      const Pack<float> shifted = barrier(at_most(at_least(x[at], least), most_) + splat(rounding_shift<float>));
      return convert_integers<std::uint8_t>(bits_as<std::int32_t>(shifted - least));
    };
    return shuffle<16, Every<0>>(shuffle<8, Every<0>>(quarter(0), quarter(1)),
                                 shuffle<8, Every<0>>(quarter(2), quarter(3)))
        .raw;
  }
#else
#if WEFT_VECTOR_BYTES == 64
#define WEFT_X86(name) _mm512_##name
#elif WEFT_VECTOR_BYTES == 32
#define WEFT_X86(name) _mm256_##name
#else
#define WEFT_X86(name) _mm_##name
#endif
  /// The instructions narrow within each 16 bytes, so those hold one word of each vector.
  struct InOrder {
    static constexpr std::size_t of(std::size_t word) {
      constexpr std::size_t in_vector = lanes<float> / 4;
      return word % in_vector * 4 + word / in_vector;
    }
  };

  WEFT_INLINE Bytes above_least(const Pack<float> (&x)[4]) const {
    const auto half = [&](int first) WEFT_INLINE_LAMBDA {
      const auto rounded = [&](int at) WEFT_INLINE_LAMBDA { return WEFT_X86(cvtps_epi32)(at_most(x[at], most_).raw); };
      return WEFT_X86(subs_epi16)(WEFT_X86(packs_epi32)(rounded(first), rounded(first + 1)),
                                  bits_as<long long>(least_).raw);
    };
    const auto words = bits_as<std::uint32_t>(Pack<long long>{WEFT_X86(packus_epi16)(half(0), half(2))});
    return bits_as<std::uint8_t>(shuffle<lanes<float>, InOrder>(words, words)).raw;
  }
#undef WEFT_X86
#endif

  Pack<float> most_;
  Pack<std::int16_t> least_;
  Pack<std::uint8_t> low_;
};

/// Negative where `sum`, which is `a + b`, has wrapped.
template <class Integers>
WEFT_INLINE Integers overflow_signs(Integers a, Integers b, Integers sum) {
  return {(a.raw ^ sum.raw) & (b.raw ^ sum.raw)};
}

/// The float nearest to `a + b`, even where that sum overflows int32.
template <std::size_t N>
WEFT_INLINE Pack<float, N> sum_as_float(Pack<std::int32_t, N> a, Pack<std::int32_t, N> b) {
  using Integers = Pack<std::int32_t, N>;
  const Integers sum = a + b;
  const auto overflows = overflow_signs(a, b, sum) < Integers{};
  if (first_lane(overflows) >= Index{N}) [[likely]]
    return convert_wide<float>(sum);
  // Half of it fits. The bit that falls off stays as an odd last one, so that it rounds as the whole would.
  const Integers half = {((a.raw & b.raw) + ((a.raw ^ b.raw) >> 1)) | (sum.raw & 1)};
  return select(overflows, convert_wide<float>(half) * splat<float, N>(2), convert_wide<float>(sum));
}

}  // namespace weft::simd::inline WEFT_ISA

#pragma GCC diagnostic pop
