#pragma once

#include <concepts>
#include <cstddef>

#include "weft/simd/pack.hpp"
#include "weft/simd/shuffle.hpp"

// Operations that map to single instructions but have no C++ operator.

// g++ 12 wrongly reports the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include <xsimd/xsimd.hpp>

static_assert(XSIMD_VERSION_MAJOR >= 13, "weft needs xsimd 13 or later");

namespace weft::simd::inline WEFT_ISA {

#if defined(__SSE2__) && !defined(__wasm__)
inline constexpr bool is_x86 = true;
#else
inline constexpr bool is_x86 = false;
#endif

#if defined(__FMA__) || defined(__aarch64__) || WEFT_VECTOR_BYTES == 64
inline constexpr bool has_fma = true;
#else
inline constexpr bool has_fma = false;
#endif

#ifdef XSIMD_NO_SUPPORTED_ARCHITECTURE
template <class T, std::size_t N = lanes<T>>
using Batch = xsimd::batch<T, void>;  // which can be named, but not used
#else
template <class T, std::size_t N = lanes<T>>
using Batch = xsimd::make_sized_batch_t<T, N>;
#endif

/// Calls `function` on the smallest xsimd batches that hold the packs, or else on each lane.
template <class Function, class T, std::size_t N, std::same_as<Pack<T, N>>... More>
WEFT_INLINE Pack<T, N> via_xsimd(Function function, Pack<T, N> first, More... more) {
  constexpr std::size_t count = N * sizeof(T) < 16 ? 16 / sizeof(T) : N;
  if constexpr (has_vector_registers) {
    using Wide = Batch<T, count>;
    using Register = typename Wide::register_type;
    const Wide result = function(Wide(reinterpret_cast<Register>(resize<count>(first).raw)),
                                 Wide(reinterpret_cast<Register>(resize<count>(more).raw))...);
    return resize<N>(Pack<T, count>{reinterpret_cast<Vector<T, count>>(result.data)});
  } else {
    for (std::size_t lane = 0; lane < N; ++lane) first.raw[lane] = function(T{first.raw[lane]}, T{more.raw[lane]}...);
    return first;
  }
}

/// `a * b + c`, fused where the processor can.
template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> mul_add(Pack<T, N> a, Pack<T, N> b, Pack<T, N> c) {
  // xsimd may pick an architecture without FMA for 32 bytes, such as AVX-VNNI.
  if constexpr (is_x86 && has_fma && std::same_as<T, float> && N == 8) {
    return {_mm256_fmadd_ps(a.raw, b.raw, c.raw)};
  } else if constexpr (is_x86 && has_fma && std::same_as<T, double> && N == 4) {
    return {_mm256_fmadd_pd(a.raw, b.raw, c.raw)};
  } else if constexpr (std::floating_point<T> && has_fma) {
    return via_xsimd([](auto x, auto y, auto z) WEFT_INLINE_LAMBDA { return xsimd::fma(x, y, z); }, a, b, c);
  } else {
    return a * b + c;
  }
}

template <std::floating_point T, std::size_t N>
WEFT_INLINE Pack<T, N> sqrt(Pack<T, N> x) {
  if constexpr (needs_strict_quotients<T>) return {strict_root<T>(x.raw)};
#ifdef __aarch64__
  if constexpr (sizeof(T) == 4) {  // xsimd's is an estimate
    return via_xsimd([](auto batch) WEFT_INLINE_LAMBDA { return decltype(batch)(vsqrtq_f32(batch)); }, x);
  }
#endif
  return via_xsimd([](auto batch) WEFT_INLINE_LAMBDA { return xsimd::sqrt(batch); }, x);
}

template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> abs(Pack<T, N> x) {
  if constexpr (std::floating_point<T>) {
    return via_xsimd([](auto batch) WEFT_INLINE_LAMBDA { return xsimd::abs(batch); }, x);
  } else if constexpr (std::is_signed_v<T>) {
    return select(x < Pack<T, N>{}, -x, x);
  } else {
    return x;
  }
}

template <class P, class T, std::size_t Bytes>
inline constexpr bool is_x86_register = is_x86&& std::same_as<typename P::Value, T> && sizeof(P) == Bytes;

// x86's min and max return their second operand on a NaN or a tie. Which one xsimd passes second differs by release.
#define WEFT_X86_FLOAT_INSTRUCTION(name, a, b)                                                 \
  if constexpr (is_x86_register<P, float, 64>) return {_mm512_##name##_ps((a).raw, (b).raw)};  \
  if constexpr (is_x86_register<P, double, 64>) return {_mm512_##name##_pd((a).raw, (b).raw)}; \
  if constexpr (is_x86_register<P, float, 32>) return {_mm256_##name##_ps((a).raw, (b).raw)};  \
  if constexpr (is_x86_register<P, double, 32>) return {_mm256_##name##_pd((a).raw, (b).raw)}; \
  if constexpr (is_x86_register<P, float, 16>) return {_mm_##name##_ps((a).raw, (b).raw)};     \
  if constexpr (is_x86_register<P, double, 16>) return {_mm_##name##_pd((a).raw, (b).raw)};

/// `x < bound ? bound : x`, so a NaN or -0.0 in `x` stays.
template <class P>
WEFT_INLINE P at_least(P x, P bound) {
  WEFT_X86_FLOAT_INSTRUCTION(max, bound, x)
  return {x.raw < bound.raw ? bound.raw : x.raw};
}

/// `x > bound ? bound : x`.
template <class P>
WEFT_INLINE P at_most(P x, P bound) {
  WEFT_X86_FLOAT_INSTRUCTION(min, bound, x)
  return {x.raw > bound.raw ? bound.raw : x.raw};
}

#undef WEFT_X86_FLOAT_INSTRUCTION

/// x86's comparison predicate for "neither is NaN".
inline constexpr int ordered = 7;

/// NaN if either is NaN.
template <class P>
WEFT_INLINE P maximum(P a, P b) {
  if constexpr (is_x86_register<P, float, 64>) {  // g++ would not merge the selection into the instruction
    return {_mm512_mask_max_ps(b.raw, _mm512_cmp_ps_mask(b.raw, b.raw, ordered), b.raw, a.raw)};
  }
  if constexpr (std::floating_point<typename P::Value>) return select(is_nan(b), b, at_least(a, b));
  return at_least(a, b);
}

template <class P>
WEFT_INLINE P minimum(P a, P b) {
  if constexpr (is_x86_register<P, float, 64>) {
    return {_mm512_mask_min_ps(b.raw, _mm512_cmp_ps_mask(b.raw, b.raw, ordered), b.raw, a.raw)};
  }
  if constexpr (std::floating_point<typename P::Value>) return select(is_nan(b), b, at_most(a, b));
  return at_most(a, b);
}

/// The constant whose addition rounds a small value to a whole number and leaves that in the low bits.
template <class T>
inline constexpr T rounding_shift = sizeof(T) == 4 ? T(0x1.8p23) : T(0x1.8p52);

/// Added to a whole number, it leaves that in the low bits as `scale_by_shifted_power` takes it.
template <class T>
inline constexpr T power_shift = rounding_shift<T> + 2 * (sizeof(T) == 4 ? 127 : 1023);

/// Two factors, because one could reach neither the subnormals nor the top binade.
template <std::floating_point T, std::size_t N>
WEFT_INLINE Pack<T, N> scale_by_shifted_power(Pack<T, N> x, Pack<T, N> shifted) {
  using Bits = UnsignedOfSize<sizeof(T)>;
  constexpr Bits mantissa_bits = sizeof(T) == 4 ? 23 : 52;
  const auto both = bits_as<Bits>(shifted).raw;
  const auto first = both >> 1U << mantissa_bits;
  return x * bits_as<T>(Pack<Bits, N>{first}) * bits_as<T>(Pack<Bits, N>{(both << mantissa_bits) - first});
}

/// Whether a power of two is applied by one instruction.
inline constexpr bool has_scaling = vector_bytes == 64;

/// `x * 2^power`, rounded once, for `x` near 1 and a whole `power` up to twice the type's exponent range.
template <std::floating_point T, std::size_t N>
WEFT_INLINE Pack<T, N> scale_by_power_of_two(Pack<T, N> x, Pack<T, N> power) {
  using P = Pack<T, N>;
  if constexpr (is_x86_register<P, float, 64>) {
    return {_mm512_scalef_ps(x.raw, power.raw)};
  } else if constexpr (is_x86_register<P, double, 64>) {
    return {_mm512_scalef_pd(x.raw, power.raw)};
  } else {
    return scale_by_shifted_power(x, power + like<P>(power_shift<T>));
  }
}

/// Converts between integer types, wrapping.
template <std::integral To, std::integral From, std::size_t N>
WEFT_INLINE Pack<To, N> convert_integers(Pack<From, N> x) {
  // Images and 16-bit floats pass to and from 32 bits. x86 does that in one instruction, which g++ 12 does not find.
  using Raw = Vector<To, N>;
  if constexpr (is_x86 && sizeof(From) == 1 && sizeof(To) == 4 && N >= 8) {
    const auto bytes = bits_as<long long>(resize<16>(x)).raw;
    if constexpr (N == 16) {
      return {
          reinterpret_cast<Raw>(std::is_signed_v<From> ? _mm512_cvtepi8_epi32(bytes) : _mm512_cvtepu8_epi32(bytes))};
    } else {
      return {
          reinterpret_cast<Raw>(std::is_signed_v<From> ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes))};
    }
  } else if constexpr (is_x86 && sizeof(From) == 2 && sizeof(To) == 4 && N == 16) {
    const auto words = bits_as<long long>(x).raw;
    return {
        reinterpret_cast<Raw>(std::is_signed_v<From> ? _mm512_cvtepi16_epi32(words) : _mm512_cvtepu16_epi32(words))};
  } else if constexpr (is_x86 && sizeof(From) == 4 && sizeof(To) == 2 && N == 16) {
    return {reinterpret_cast<Raw>(_mm512_cvtepi32_epi16(bits_as<long long>(x).raw))};
  } else if constexpr (is_x86 && sizeof(From) == 4 && sizeof(To) == 1 && N == 16) {
    return {reinterpret_cast<Raw>(_mm512_cvtepi32_epi8(bits_as<long long>(x).raw))};
  } else {
    return resize_lanes<To>(x);
  }
}

/// Converts between 4 and 8 byte types of which one is floating, for values that the target can hold.
template <class To, class From, std::size_t N>
WEFT_INLINE Pack<To, N> convert_wide(Pack<From, N> x) {
  // g++ 12 would split each of these into two halves.
  using Raw = Vector<To, N>;
  constexpr bool widens = is_x86_register<Pack<To, N>, double, 64>;
  constexpr bool narrows = is_x86_register<Pack<From, N>, double, 64>;
  if constexpr (widens && std::same_as<From, float>) {
    return {_mm512_cvtps_pd(x.raw)};
  } else if constexpr (widens && std::same_as<From, std::int32_t>) {
    return {_mm512_cvtepi32_pd(bits_as<long long>(x).raw)};
  } else if constexpr (narrows && std::same_as<To, float>) {
    return {_mm512_cvtpd_ps(x.raw)};
  } else if constexpr (narrows && std::same_as<To, std::int32_t>) {
    return {reinterpret_cast<Raw>(_mm512_cvttpd_epi32(x.raw))};
  } else {
    return {__builtin_convertvector(x.raw, Raw)};
  }
}

/// Rounds to bfloat16's bits.
template <std::size_t N>
WEFT_INLINE Pack<std::uint16_t, N> floats_to_brain_floats(Pack<float, N> x) {
#ifdef __AVX512BF16__
  if constexpr (N == 16) {
    constexpr int subnormal = 0x20;  // which the instruction would flush to zero
    if (_mm512_fpclass_ps_mask(x.raw, subnormal) == 0) [[likely]] {
      return {reinterpret_cast<Vector<std::uint16_t, N>>(_mm512_cvtneps_pbh(x.raw))};
    }
  }
#endif
  using Bits = Pack<std::uint32_t, N>;
  return convert_integers<std::uint16_t>(Bits{detail::BrainFormat::encode<typename Bits::Raw>(x.raw)});
}

#if defined(__F16C__) || defined(__aarch64__)
inline constexpr bool converts_halves = true;

template <std::size_t N>
WEFT_INLINE Pack<float, N> halves_to_floats(Pack<std::uint16_t, N> x) {
#ifdef __aarch64__
  return resize<N>(Pack<float, 4>{vcvt_f32_f16(vreinterpret_f16_u16(resize<4>(x).raw))});
#else
  const auto bits = bits_as<long long>(resize<(N < 8 ? 8 : N)>(x)).raw;
  if constexpr (N == 16) {
    return {_mm512_cvtph_ps(bits)};
  } else if constexpr (N == 8) {
    return {_mm256_cvtph_ps(bits)};
  } else {
    return resize<N>(Pack<float, 4>{_mm_cvtph_ps(bits)});
  }
#endif
}

template <std::size_t N>
WEFT_INLINE Pack<std::uint16_t, N> floats_to_halves(Pack<float, N> x) {
#ifdef __aarch64__
  return resize<N>(Pack<std::uint16_t, 4>{vreinterpret_u16_f16(vcvt_f16_f32(resize<4>(x).raw))});
#else
  using Bits = Pack<std::uint16_t, (N < 8 ? 8 : N)>;
  using Raw = typename Bits::Raw;
  if constexpr (N == 16) {
    return {reinterpret_cast<Raw>(_mm512_cvtps_ph(x.raw, _MM_FROUND_TO_NEAREST_INT))};
  } else if constexpr (N == 8) {
    return {reinterpret_cast<Raw>(_mm256_cvtps_ph(x.raw, _MM_FROUND_TO_NEAREST_INT))};
  } else {
    return resize<N>(Bits{reinterpret_cast<Raw>(_mm_cvtps_ph(resize<4>(x).raw, _MM_FROUND_TO_NEAREST_INT))});
  }
#endif
}
#else
inline constexpr bool converts_halves = false;
#endif

/// The number of the first true lane of a whole register, or at least N if there is none.
template <std::size_t N, std::size_t Bytes>
WEFT_INLINE Index first_lane(Mask<N, Bytes> mask) {
  if constexpr (has_vector_registers) {
    using Truths = Batch<SignedOfSize<Bytes>, N>;
    const Truths truth(reinterpret_cast<typename Truths::register_type>(mask.raw));
    return std::countr_zero(std::uint64_t{(truth < Truths(0)).mask()});
  } else {
    Index lane = 0;
    while (lane < Index{N} && mask.raw[lane] == 0) ++lane;
    return lane;
  }
}

/// Starts to bring the cache line at `address` into cache level 1 or 2. The address need not be valid.
template <int Level = 2>
WEFT_INLINE void prefetch(std::uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 4 - Level);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace weft::simd::inline WEFT_ISA

#pragma GCC diagnostic pop
