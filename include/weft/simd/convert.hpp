#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "weft/core/dtype.hpp"
#include "weft/simd/memory.hpp"
#include "weft/simd/native.hpp"
#include "weft/simd/pack.hpp"

// Elements of all 13 types in registers: a bool is a lane of a Mask, a 16-bit float is a float lane that holds a value
// of the narrow type, and every other type is a lane of its own.

namespace weft::simd::inline WEFT_ISA {

template <class T>
concept Short = is_short_float(dtype_v<T>);

/// The arithmetic type that has T's bits in memory.
template <class T>
using Stored = std::conditional_t<std::same_as<T, bool> || Short<T>, UnsignedOfSize<sizeof(T)>, T>;

/// The bytes that one T takes in a register.
template <class T>
inline constexpr std::size_t lane_bytes = size_of(computed_in(dtype_v<T>));

/// 16-bit floats that were just rounded. A store takes the bits, an operator the floats, and the compiler drops the
/// other.
template <std::size_t N>
struct ShortLanes : Pack<float, N> {
  Pack<std::uint16_t, N> bits;
};

template <class Lanes>
WEFT_INLINE Lanes plain(Lanes x) {
  return x;
}
template <std::size_t N>
WEFT_INLINE Pack<float, N> plain(ShortLanes<N> x) {
  return x;
}

template <class T, std::size_t N>
WEFT_INLINE auto from_stored(Pack<Stored<T>, N> stored) {
  if constexpr (std::same_as<T, bool>) {
    return stored != Pack<Stored<T>, N>{};
  } else if constexpr (std::same_as<T, float16> && converts_halves) {
    return halves_to_floats(stored);
  } else if constexpr (Short<T>) {
    return Pack<float, N>{T::Format::template decode<Vector<float, N>>(convert_integers<std::uint32_t>(stored).raw)};
  } else {
    return stored;
  }
}

template <class T, class Lanes, std::size_t N = Lanes::size>
WEFT_INLINE Pack<Stored<T>, N> to_stored(Lanes x) {
  if constexpr (std::same_as<T, bool>) {
    using P = Pack<UnsignedOfSize<sizeof(x) / N>, N>;
    return convert_integers<std::uint8_t>(select(x, like<P>(1), P{}));
  } else if constexpr (std::same_as<Lanes, ShortLanes<N>>) {
    return x.bits;
  } else if constexpr (std::same_as<T, bfloat16>) {
    return floats_to_brain_floats(x);
  } else if constexpr (std::same_as<T, float16> && converts_halves) {
    return floats_to_halves(x);
  } else if constexpr (Short<T>) {
    using Bits = Pack<std::uint32_t, N>;
    return convert_integers<std::uint16_t>(Bits{T::Format::template encode<typename Bits::Raw>(x.raw)});
  } else {
    return x;
  }
}

template <class T, std::size_t N, class Count = Whole>
WEFT_INLINE auto load_elements(const T* from, Count count = {}) {
  return from_stored<T>(load<Stored<T>, N>(reinterpret_cast<const Stored<T>*>(from), count));
}

template <class T, class Lanes, class Count = Whole>
WEFT_INLINE void store_elements(T* to, Lanes x, Count count = {}) {
  store(reinterpret_cast<Stored<T>*>(to), to_stored<T>(x), count);
}

/// Converts between arithmetic types, for values that the target can hold.
template <class To, class From, std::size_t N>
WEFT_INLINE Pack<To, N> convert_in_range(Pack<From, N> x) {
  if constexpr (std::integral<To> && std::integral<From>) {
    return convert_integers<To>(x);
  } else if constexpr (sizeof(From) < 4 || sizeof(To) < 4) {
    return convert_in_range<To>(convert_in_range<std::int32_t>(x));
  } else {
    return convert_wide<To>(x);
  }
}

/// Truncates and saturates, and turns NaN into 0.
template <std::integral To, std::floating_point From, std::size_t N>
WEFT_INLINE Pack<To, N> saturate(Pack<From, N> x) {
  using P = Pack<From, N>;
  using Limits = std::numeric_limits<To>;
  const P bounded = at_least(select(is_nan(x), P{}, x), like<P>((Limits::min)()));
  if constexpr (Limits::digits <= std::numeric_limits<From>::digits) {
    return convert_in_range<To>(at_most(bounded, like<P>((Limits::max)())));
  } else {
    const auto too_large = bounded >= like<P>((Limits::max)());  // the bound rounds up to a power of two
    return select(too_large, splat<To, N>((Limits::max)()), convert_in_range<To>(select(too_large, P{}, bounded)));
  }
}

/// Narrows to the neighbour with an odd last bit, from which a second rounding gives what a single one would.
template <std::size_t N>
WEFT_INLINE Pack<float, N> round_to_odd(Pack<double, N> x) {
  using Bits = Pack<std::uint32_t, N>;
  const auto nearest = barrier(convert_in_range<float>(x));
  const auto back = convert_in_range<double>(nearest);
  const Bits bits = bits_as<std::uint32_t>(nearest);
  const Bits truncated = select(abs(back) > abs(x), bits - like<Bits>(1), bits);
  return bits_as<float>(select(back == x, bits, Bits{truncated.raw | 1U}));
}

/// A double that rounds to any 16-bit float as `x` does: what it cannot hold of a large integer becomes one odd bit.
template <class From, std::size_t N>
WEFT_INLINE Pack<double, N> widen_to_odd(Pack<From, N> x) {
  const auto nearest = convert_in_range<double>(x);
  if constexpr (std::integral<From> && sizeof(From) == 8) {
    constexpr From low_bits = 0x7ff;
    const Pack<From, N> odd = {(x.raw | ((x.raw & low_bits) + low_bits)) & ~low_bits};
    return select(abs(nearest) < splat<double, N>(0x1p53), nearest, convert_in_range<double>(odd));
  } else {
    return nearest;
  }
}

/// The widest lane that `convert<To, From>` passes through.
template <class To, class From>
inline constexpr std::size_t conversion_bytes = [] {
  if (Short<To> && sizeof(From) >= 4 && !std::same_as<From, float>) return sizeof(double);
  return lane_bytes<To> > lane_bytes<From> ? lane_bytes<To> : lane_bytes<From>;
}();

/// weft's `cast`, on the register form of elements.
template <class To, class From, class Lanes, std::size_t N = Lanes::size>
WEFT_INLINE auto convert(Lanes x) {
  if constexpr (std::same_as<To, From>) {
    return x;
  } else if constexpr (std::same_as<Lanes, ShortLanes<N>>) {
    return convert<To, From>(plain(x));
  } else if constexpr (std::same_as<To, bool>) {
    return x != Lanes{};
  } else if constexpr (std::same_as<From, bool>) {
    using P = Pack<TypeOf<computed_in(dtype_v<To>)>, N>;
    return select(x, like<P>(1), P{});
  } else if constexpr (Short<To> && conversion_bytes<To, From> == sizeof(double)) {
    return convert<To, float>(round_to_odd(widen_to_odd(x)));
  } else if constexpr (Short<To>) {
    const auto bits = to_stored<To>(convert_in_range<float>(x));
    return ShortLanes<N>{from_stored<To>(bits), bits};
  } else if constexpr (std::integral<To> && !std::integral<From>) {
    return saturate<To>(x);
  } else {
    return convert_in_range<To>(x);
  }
}

}  // namespace weft::simd::inline WEFT_ISA
