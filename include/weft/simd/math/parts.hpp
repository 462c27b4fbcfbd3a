#pragma once

#include <concepts>
#include <cstddef>
#include <limits>
#include <utility>

#include "weft/simd/memory.hpp"
#include "weft/simd/native.hpp"
#include "weft/simd/pack.hpp"
#include "weft/simd/shuffle.hpp"

// What the vector maths functions are built from.

namespace weft::simd::inline WEFT_ISA {

template <class P>
concept FloatPack = std::floating_point<typename P::Value>;

template <class P>
inline constexpr bool is_single = sizeof(typename P::Value) == 4;

/// The unsigned lanes that hold the bits of P's.
template <class P>
using BitsOf = Pack<UnsignedOfSize<sizeof(typename P::Value)>, P::size>;

template <class P>
using LimitsOf = std::numeric_limits<typename P::Value>;

template <class P>
inline constexpr unsigned mantissa_bits = LimitsOf<P>::digits - 1;

template <class P>
inline constexpr unsigned exponent_bias = LimitsOf<P>::max_exponent - 1;

inline constexpr double pi = 3.141592653589793;
inline constexpr double ln2 = 0.6931471805599453;

/// ln 2 in two parts, of which the first has exact products with any exponent.
template <class P>
inline constexpr double ln2_high = is_single<P> ? 0x1.62e4p-1 : 0x1.62e42feep-1;
template <class P>
inline constexpr double ln2_low = is_single<P> ? 1.4286068203094172e-6 : 1.9082149292705877e-10;

/// One constant for float lanes and another for double lanes.
template <FloatPack P>
WEFT_INLINE P per_type(double for_float, double for_double) {
  return like<P>(is_single<P> ? for_float : for_double);
}

template <FloatPack P>
WEFT_INLINE P infinity() {
  return like<P>(__builtin_inf());
}

template <FloatPack P>
WEFT_INLINE P not_a_number() {
  return like<P>(__builtin_nan(""));
}

template <FloatPack P>
WEFT_INLINE typename BitsOf<P>::Raw raw_bits(P x) {
  return reinterpret_cast<typename BitsOf<P>::Raw>(x.raw);
}

template <FloatPack P>
WEFT_INLINE P from_bits(typename BitsOf<P>::Raw bits) {
  return {reinterpret_cast<typename P::Raw>(bits)};
}

template <FloatPack P>
WEFT_INLINE auto sign_bit(P x) {
  using Bits = typename BitsOf<P>::Value;
  return raw_bits(x) & Bits{Bits{1} << (8 * sizeof(Bits) - 1)};
}

/// `x`, negated where `sign` has its sign bit set.
template <FloatPack P>
WEFT_INLINE P flip_sign(P x, P sign) {
  return from_bits<P>(raw_bits(x) ^ sign_bit(sign));
}

template <FloatPack P>
WEFT_INLINE P copysign(P x, P sign) {
  return flip_sign(abs(x), sign);
}

/// True for -0.0 too.
template <FloatPack P>
WEFT_INLINE auto has_sign_bit(P x) {
  return P::Truth::of(sign_bit(x) != 0);
}

/// The polynomial with these coefficients, lowest power first.
template <FloatPack P, std::size_t Terms>
WEFT_INLINE P horner(P x, const typename P::Value (&coefficients)[Terms]) {
  // A long one runs its higher terms as two chains in x^2, which halves the latency.
  constexpr std::size_t pairs = Terms < 8 ? 0 : (Terms - 2) / 2;
  P sum = like<P>(coefficients[Terms - 1]);
  if constexpr (pairs > 0) {
    const P square = x * x;
    P lower = like<P>(coefficients[Terms - 2]);
    WEFT_UNROLL
    for (std::size_t pair = 1; pair < pairs; ++pair) {
      sum = mul_add(sum, square, like<P>(coefficients[Terms - 1 - 2 * pair]));
      lower = mul_add(lower, square, like<P>(coefficients[Terms - 2 - 2 * pair]));
    }
    sum = mul_add(sum, x, lower);
  }
  constexpr std::size_t left = Terms - (pairs > 0 ? 2 * pairs : 1);
  WEFT_UNROLL
  for (std::size_t done = 0; done < left; ++done) sum = mul_add(sum, x, like<P>(coefficients[left - 1 - done]));
  return sum;
}

/// `x + x^3 * p(x^2)`.
template <FloatPack P, std::size_t Terms>
WEFT_INLINE P odd_series(P x, const typename P::Value (&coefficients)[Terms]) {
  const P square = x * x;
  return mul_add(x * square, horner(square, coefficients), x);
}

/// A whole number under a quarter of `rounding_shift`. The low bits of `shifted` hold it as an integer, plus the
/// exponent's bias and `Offset`.
template <FloatPack P, int Offset = 0>
struct SmallInteger {
  static constexpr double shift = double{rounding_shift<typename P::Value>} + exponent_bias<P> + Offset;
  P value;
  P shifted;

  /// The barriers keep -ffast-math from cancelling the shift.
  WEFT_INLINE static SmallInteger from_shifted(P sum) {
    const P held = barrier(sum);
    return {barrier(held - like<P>(shift)), held};
  }

  /// 2^(value + Offset), which must be a normal number.
  WEFT_INLINE P power_of_two() const { return from_bits<P>(raw_bits(shifted) << mantissa_bits<P>); }

  /// It modulo a power of two up to the bias.
  WEFT_INLINE auto low_bits() const { return raw_bits(shifted) + 1U; }
};

template <FloatPack P>
WEFT_INLINE SmallInteger<P> round_small(P x) {
  return SmallInteger<P>::from_shifted(barrier(x) + like<P>(SmallInteger<P>::shift));
}

template <int Offset = 0, FloatPack P>
WEFT_INLINE SmallInteger<P, Offset> round_product(P x, double factor) {
  using Rounded = SmallInteger<P, Offset>;
  return Rounded::from_shifted(mul_add(x, like<P>(factor), like<P>(Rounded::shift)));
}

/// `x - n * (first + second + ...)`, one part after the other.
template <FloatPack P>
WEFT_INLINE P subtract_multiple(P x, P n, std::same_as<double> auto... parts) {
  ((x = barrier(mul_add(n, like<P>(-parts), x))), ...);
  return x;
}

template <std::size_t N, std::size_t Bytes>
WEFT_INLINE bool any_true(Mask<N, Bytes> mask) {
  constexpr std::size_t count = N * Bytes < 16 ? 16 / Bytes : N;
  return first_lane(Mask<count, Bytes>{resize<count>(Pack<SignedOfSize<Bytes>, N>{mask.raw}).raw}) < Index{count};
}

template <class Function, class P, class... Arguments>
[[gnu::cold]] WEFT_NOINLINE P call_on_lanes(P chosen, P result, Arguments... arguments) {
  for (std::size_t lane = 0; lane < P::size; ++lane) {
    if (chosen.raw[lane] != 0) result.raw[lane] = static_cast<typename P::Value>(Function{}(arguments.raw[lane]...));
  }
  return result;
}

/// Replaces the `rare` lanes of `result` by a scalar function of the arguments.
template <class Function, FloatPack P, std::same_as<P>... Arguments>
WEFT_INLINE P patch_lanes(typename P::Truth rare, P result, Function /*function*/, Arguments... arguments) {
  if (any_true(rare)) [[unlikely]] {
    return call_on_lanes<Function>(select(rare, like<P>(1), P{}), result, arguments...);
  }
  return result;
}

/// Runs `function` on float lanes widened to double, and rounds its result.
template <class Function, std::size_t N, std::same_as<Pack<float, N>>... More>
WEFT_INLINE Pack<float, N> in_double(Function function, Pack<float, N> first, More... more) {
  if constexpr (N * sizeof(double) > vector_bytes) {
    const auto half = [&]<std::size_t From>() WEFT_INLINE_LAMBDA {
      return in_double(function, shuffle<N / 2, Every<From>>(first, first), shuffle<N / 2, Every<From>>(more, more)...);
    };
    return shuffle<N, Every<0>>(half.template operator()<0>(), half.template operator()<N / 2>());
  } else {
    using Wide = Pack<double, N>;
    const Wide result = function(Wide{__builtin_convertvector(first.raw, typename Wide::Raw)},
                                 Wide{__builtin_convertvector(more.raw, typename Wide::Raw)}...);
    return {__builtin_convertvector(result.raw, Vector<float, N>)};
  }
}

/// Runs `function` on a whole register, so that narrower packs get the same bits.
template <FloatPack P, class Function>
WEFT_INLINE P on_whole_register(P x, Function function) {
  using T = typename P::Value;
  return resize<P::size>(Pack<T>{function(resize<lanes<T>>(x).raw)});
}

/// From how many floats one instruction picks for each lane: 32 with AVX-512, and 8 with AVX2.
template <class P>
inline constexpr std::size_t pickable = !is_single<P> || vector_bytes < 32 ? 0
                                        : vector_bytes == 64               ? 32
                                                                           : 8;

/// The entries of `row` that the low bits of the lanes name.
template <FloatPack P, std::size_t Count>
WEFT_INLINE P pick_among(const float (&row)[Count], P positions) {
  return on_whole_register(positions, [&](auto raw) WEFT_INLINE_LAMBDA {
    const auto first = load<float, sizeof(raw) / 4>(row).raw;
    if constexpr (sizeof(raw) == 64) {
      return _mm512_permutex2var_ps(first, _mm512_castps_si512(raw), load<float, sizeof(raw) / 4>(row + 16).raw);
    } else {
      return _mm256_permutevar8x32_ps(first, _mm256_castps_si256(raw));
    }
  });
}

}  // namespace weft::simd::inline WEFT_ISA
