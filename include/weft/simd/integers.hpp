#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "weft/simd/convert.hpp"
#include "weft/simd/pack.hpp"

// Integer operations with a result for every input.

namespace weft::simd::inline WEFT_ISA {

/// No processor divides integer vectors, but a float type that holds both operands gives the exact quotient's whole
/// part.
template <class T>
using DividesIn = std::conditional_t<(sizeof(T) < 4), float, std::conditional_t<sizeof(T) == 4, double, T>>;

/// The divisors that could trap: 0, and -1 for a signed type. One comparison finds both.
template <std::integral T, std::size_t N>
WEFT_INLINE auto may_trap(Pack<T, N> b) {
  using Unsigned = UnsignedOfSize<sizeof(T)>;
  return std::is_signed_v<T> ? bits_as<Unsigned>(b + splat<T, N>(1)) < splat<Unsigned, N>(2) : b == Pack<T, N>{};
}

template <std::integral T, std::size_t N>
WEFT_INLINE Pack<T, N> plain_quotient(Pack<T, N> a, Pack<T, N> b) {
  return convert_in_range<T>(convert_in_range<DividesIn<T>>(a) / convert_in_range<DividesIn<T>>(b));
}

/// Truncates. A divisor of 0 gives 0, and the lowest integer divided by -1 wraps to itself.
template <std::integral T, std::size_t N>
WEFT_INLINE Pack<T, N> quotient(Pack<T, N> a, Pack<T, N> b) {
  // As a mask of `-a`, 0 and -1 give what dividing by them should.
  return select(may_trap(b), Pack<T, N>{(-a).raw & b.raw}, plain_quotient(a, select(may_trap(b), splat<T, N>(1), b)));
}

/// Has the sign of `a`. Divisors of 0 and -1 give 0, as 1 does.
template <std::integral T, std::size_t N>
WEFT_INLINE Pack<T, N> remainder_of(Pack<T, N> a, Pack<T, N> b) {
  const Pack<T, N> divisor = select(may_trap(b), splat<T, N>(1), b);
  return a - plain_quotient(a, divisor) * divisor;
}

/// Few processors shift bytes or 16-bit lanes by a count for each lane.
template <class T>
using ShiftsIn = std::conditional_t<(sizeof(T) < 4), TypeOf<detail::integer_type(std::is_signed_v<T>, 4)>, T>;

template <std::integral T, std::size_t N>
WEFT_INLINE Mask<N, sizeof(T)> is_shift_count(Pack<T, N> count) {
  using Unsigned = UnsignedOfSize<sizeof(T)>;
  return bits_as<Unsigned>(count) < splat<Unsigned, N>(8 * sizeof(T));
}

/// A count outside [0, width) gives 0.
template <std::integral T, std::size_t N>
WEFT_INLINE Pack<T, N> shift_left(Pack<T, N> x, Pack<T, N> count) {
  using Wide = std::make_unsigned_t<ShiftsIn<T>>;
  const auto steps = convert_integers<Wide>(count).raw & Wide{8 * sizeof(T) - 1};
  return select(is_shift_count(count), convert_integers<T>(Pack<Wide, N>{convert_integers<Wide>(x).raw << steps}),
                Pack<T, N>{});
}

/// A count outside [0, width) gives 0, or -1 for a negative value.
template <std::integral T, std::size_t N>
WEFT_INLINE Pack<T, N> shift_right(Pack<T, N> x, Pack<T, N> count) {
  using P = Pack<T, N>;
  using Wide = ShiftsIn<T>;
  const auto valid = is_shift_count(count);
  const auto steps = convert_integers<Wide>(select(valid, count, like<P>(8 * sizeof(T) - 1))).raw;
  const P shifted = convert_integers<T>(Pack<Wide, N>{convert_integers<Wide>(x).raw >> steps});
  return std::is_signed_v<T> ? shifted : select(valid, shifted, P{});
}

}  // namespace weft::simd::inline WEFT_ISA
