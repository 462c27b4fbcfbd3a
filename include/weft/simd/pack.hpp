#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/core/config.hpp"
#include "weft/core/dims.hpp"
#include "weft/core/dtype.hpp"
#include "weft/simd/strict.hpp"

// A loop picks one lane count N, at which its widest type fills a register, and every value in it has N lanes. Narrower
// types then fill part of a register, which xsimd's batches cannot express, so the lanes are a compiler vector and go
// to xsimd for whatever has no operator (native.hpp).

namespace weft::simd::inline WEFT_ISA {

inline constexpr std::size_t vector_bytes = WEFT_VECTOR_BYTES;

#if WEFT_VECTOR_BYTES == 64 || defined(__aarch64__)
inline constexpr std::size_t register_count = 32;
#else
inline constexpr std::size_t register_count = 16;
#endif

/// Without them the compiler works lane by lane, and xsimd has no batches.
#if defined(__wasm__) && !defined(__wasm_simd128__)
inline constexpr bool has_vector_registers = false;
#else
inline constexpr bool has_vector_registers = true;
#endif

/// How many T fill a register.
template <class T>
inline constexpr Index lanes = vector_bytes / sizeof(T);

template <class T, std::size_t N>
struct VectorOf {
  // NOLINTNEXTLINE(modernize-use-using): g++ drops the attribute from a dependent alias.
  typedef T Type __attribute__((vector_size(N * sizeof(T))));
};
template <class T, std::size_t N>
using Vector = typename VectorOf<T, N>::Type;

template <std::size_t Bytes>
using SignedOfSize = TypeOf<detail::integer_type(true, Bytes)>;
template <std::size_t Bytes>
using UnsignedOfSize = TypeOf<detail::integer_type(false, Bytes)>;

/// N truth values, each as `Bytes` bytes of all ones or all zeros.
template <std::size_t N, std::size_t Bytes>
struct Mask {
  using Raw = Vector<SignedOfSize<Bytes>, N>;
  static constexpr std::size_t size = N;
  Raw raw;

  template <class Compared>
  WEFT_INLINE static Mask of(Compared compared) {
    return {reinterpret_cast<Raw>(compared)};
  }
};

/// N numbers. Integers wrap.
template <class T, std::size_t N = lanes<T>>
struct Pack {
  using Value = T;
  using Raw = Vector<T, N>;
  using Truth = Mask<N, sizeof(T)>;
  static constexpr std::size_t size = N;
  Raw raw;
};

template <class T, std::size_t N = lanes<T>>
WEFT_INLINE Pack<T, N> splat(T value) {
  return {value - Vector<T, N>{}};  // subtracting zero keeps -0.0
}

/// `value` in every lane of a pack like P.
template <class P, class Number>
WEFT_INLINE P like(Number value) {
  return splat<typename P::Value, P::size>(static_cast<typename P::Value>(value));
}

/// The same bits as another type of the same size.
template <class To, class From, std::size_t N>
WEFT_INLINE Pack<To, N * sizeof(From) / sizeof(To)> bits_as(Pack<From, N> x) {
  return {reinterpret_cast<Vector<To, N * sizeof(From) / sizeof(To)>>(x.raw)};
}

/// Pins a value in a register, hidden from the optimiser, which can then neither fuse nor reorder arithmetic across it.
template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> barrier(Pack<T, N> x) {
#ifdef __wasm__
  if constexpr (sizeof(x) == 16 && has_vector_registers) {
    asm("" : "+r"(x.raw));
  } else {
    for (std::size_t lane = 0; lane < N; ++lane) {
      T held = x.raw[lane];
      asm("" : "+r"(held));
      x.raw[lane] = held;
    }
  }
  return x;
#else
  auto held = __builtin_bit_cast(InRegister<Vector<T, N>>, x.raw);
#ifdef __aarch64__
  asm("" : "+w"(held));
#else
  asm("" : "+v"(held));
#endif
  return {__builtin_bit_cast(Vector<T, N>, held)};
#endif
}

/// The lanes' type for arithmetic: unsigned in place of signed, whose overflow is undefined.
template <class T, std::size_t N>
using Wrapping = Vector<std::conditional_t<std::integral<T>, UnsignedOfSize<sizeof(T)>, T>, N>;

template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> operator+(Pack<T, N> a, Pack<T, N> b) {
  if constexpr (needs_strict_sums<T>) return barrier(Pack<T, N>{a.raw + b.raw});
  using W = Wrapping<T, N>;
  return {reinterpret_cast<Vector<T, N>>(reinterpret_cast<W>(a.raw) + reinterpret_cast<W>(b.raw))};
}

template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> operator-(Pack<T, N> a, Pack<T, N> b) {
  if constexpr (needs_strict_sums<T>) return barrier(Pack<T, N>{a.raw - b.raw});
  using W = Wrapping<T, N>;
  return {reinterpret_cast<Vector<T, N>>(reinterpret_cast<W>(a.raw) - reinterpret_cast<W>(b.raw))};
}

template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> operator-(Pack<T, N> x) {
  return {reinterpret_cast<Vector<T, N>>(-reinterpret_cast<Wrapping<T, N>>(x.raw))};
}

/// Always rounds. Left alone, g++ fuses a product with a following sum in some copies of a loop and not in others.
template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> operator*(Pack<T, N> a, Pack<T, N> b) {
  if constexpr (std::floating_point<T>) {
    return barrier(Pack<T, N>{a.raw * b.raw});
  } else {
    using W = Wrapping<T, N>;
    return {reinterpret_cast<Vector<T, N>>(reinterpret_cast<W>(a.raw) * reinterpret_cast<W>(b.raw))};
  }
}

/// Integer lanes must neither divide by zero nor overflow.
template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> operator/(Pack<T, N> a, Pack<T, N> b) {
  if constexpr (needs_strict_quotients<T>) return {strict_quotient<T>(a.raw, b.raw)};
  return {a.raw / b.raw};
}

#define WEFT_PACK_COMPARISON(op)                                           \
  template <class T, std::size_t N>                                        \
  WEFT_INLINE Mask<N, sizeof(T)> operator op(Pack<T, N> a, Pack<T, N> b) { \
    return Mask<N, sizeof(T)>::of(a.raw op b.raw);                         \
  }
WEFT_PACK_COMPARISON(<)
WEFT_PACK_COMPARISON(<=)
WEFT_PACK_COMPARISON(>)
WEFT_PACK_COMPARISON(>=)
WEFT_PACK_COMPARISON(==)
WEFT_PACK_COMPARISON(!=)
#undef WEFT_PACK_COMPARISON

/// Converts integer lanes by halving or doubling their width, the only steps that g++ 12 vectorises.
template <class To, class From, std::size_t N>
WEFT_INLINE Pack<To, N> resize_lanes(Pack<From, N> x) {
  if constexpr (sizeof(To) > 2 * sizeof(From) || 2 * sizeof(To) < sizeof(From)) {
    constexpr std::size_t next = sizeof(To) > sizeof(From) ? 2 * sizeof(From) : sizeof(From) / 2;
    return resize_lanes<To>(resize_lanes<TypeOf<detail::integer_type(std::is_signed_v<From>, next)>>(x));
  } else {
    return {__builtin_convertvector(x.raw, Vector<To, N>)};
  }
}

template <std::size_t To, std::size_t N, std::size_t From>
WEFT_INLINE Mask<N, To> resize_mask(Mask<N, From> mask) {
  if constexpr (To == From) {
    return mask;
  } else {
    return {resize_lanes<SignedOfSize<To>>(Pack<SignedOfSize<From>, N>{mask.raw}).raw};
  }
}

template <std::size_t N, std::size_t A, std::size_t B, std::size_t Wider = (A > B ? A : B)>
WEFT_INLINE Mask<N, Wider> operator&(Mask<N, A> a, Mask<N, B> b) {
  return {resize_mask<Wider>(a).raw & resize_mask<Wider>(b).raw};
}

template <std::size_t N, std::size_t A, std::size_t B, std::size_t Wider = (A > B ? A : B)>
WEFT_INLINE Mask<N, Wider> operator|(Mask<N, A> a, Mask<N, B> b) {
  return {resize_mask<Wider>(a).raw | resize_mask<Wider>(b).raw};
}

template <std::size_t N, std::size_t Bytes>
WEFT_INLINE Mask<N, Bytes> operator!(Mask<N, Bytes> mask) {
  return {~mask.raw};
}

template <class T, std::size_t N, std::size_t Bytes>
WEFT_INLINE Pack<T, N> select(Mask<N, Bytes> mask, Pack<T, N> yes, Pack<T, N> no) {
  return {resize_mask<sizeof(T)>(mask).raw ? yes.raw : no.raw};
}

template <class T, std::size_t N>
WEFT_INLINE Mask<N, sizeof(T)> is_nan(Pack<T, N> x) {
  return Mask<N, sizeof(T)>::of(x.raw != x.raw);  // NOLINT(misc-redundant-expression)
}

/// 0, 1, 2 and so on.
template <class T, std::size_t N = lanes<T>>
WEFT_INLINE Pack<T, N> lane_numbers() {
  return []<std::size_t... Lane>(std::index_sequence<Lane...>) WEFT_INLINE_LAMBDA {
    return Pack<T, N>{Vector<T, N>{static_cast<T>(Lane)...}};
  }
  (std::make_index_sequence<N>{});
}

/// Replaces the lanes from `count` on by `fill`.
template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> keep_first(Pack<T, N> x, Index count, Pack<T, N> fill) {
  using Lane = SignedOfSize<sizeof(T)>;
  return select(lane_numbers<Lane, N>() < splat<Lane, N>(static_cast<Lane>(count)), x, fill);
}

}  // namespace weft::simd::inline WEFT_ISA
