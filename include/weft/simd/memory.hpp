#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "weft/simd/native.hpp"
#include "weft/simd/pack.hpp"
#include "weft/simd/shuffle.hpp"

// Loads and stores at any alignment. Each takes a count: `Whole{}`, or a number from 1 to N for a tail, past which no
// byte is touched and the lanes are zero. One loop body, generic in the count, thus serves for the tail as well.

namespace weft::simd::inline WEFT_ISA {

struct Whole {};

template <std::size_t N, class Count>
WEFT_INLINE Index lanes_in([[maybe_unused]] Count count) {
  if constexpr (std::is_same_v<Count, Whole>) {
    return N;
  } else {
    return count;
  }
}

template <class T, std::size_t N>
struct UnalignedOf {
  // NOLINTNEXTLINE(modernize-use-using): g++ drops the attributes from a dependent alias.
  typedef T Type __attribute__((vector_size(N * sizeof(T)), aligned(1), may_alias));
};

template <class T, std::size_t N = lanes<T>>
WEFT_INLINE Pack<T, N> load(const T* from, Whole /*count*/ = {}) {
  return {*reinterpret_cast<const typename UnalignedOf<T, N>::Type*>(from)};
}

template <class T, std::size_t N>
WEFT_INLINE void store(T* to, Pack<T, N> x, Whole /*count*/ = {}) {
  *reinterpret_cast<typename UnalignedOf<T, N>::Type*>(to) = x.raw;
}

/// Like the others, it may read memory of another type. g++ would move a vector of one float by way of an integer.
template <class T>
WEFT_INLINE T load_one(const T* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof(T));
  return value;
}

#if WEFT_VECTOR_BYTES == 64

template <class T>
WEFT_INLINE std::uint64_t byte_mask(Index count) {
  std::uint64_t mask = ~std::uint64_t{0} >> (64 - static_cast<std::size_t>(count) * sizeof(T));
  asm("" : "+r"(mask));  // given a constant mask, g++ 12 may load the whole vector and cross into the next page
  return mask;
}

template <class T, std::size_t N = lanes<T>>
WEFT_INLINE Pack<T, N> load(const T* from, Index count) {
  const std::uint64_t mask = byte_mask<T>(count);
  if constexpr (N * sizeof(T) == 64) {
    return {reinterpret_cast<Vector<T, N>>(_mm512_maskz_loadu_epi8(mask, from))};
  } else if constexpr (N * sizeof(T) == 32) {
    return {reinterpret_cast<Vector<T, N>>(_mm256_maskz_loadu_epi8(static_cast<__mmask32>(mask), from))};
  } else {
    constexpr std::size_t full = 16 / sizeof(T);
    const auto bytes = _mm_maskz_loadu_epi8(static_cast<__mmask16>(mask), from);
    return resize<N>(Pack<T, full>{reinterpret_cast<Vector<T, full>>(bytes)});
  }
}

template <class T, std::size_t N>
WEFT_INLINE void store(T* to, Pack<T, N> x, Index count) {
  const std::uint64_t mask = byte_mask<T>(count);
  if constexpr (sizeof(x) == 64) {
    _mm512_mask_storeu_epi8(to, mask, reinterpret_cast<__m512i>(x.raw));
  } else if constexpr (sizeof(x) == 32) {
    _mm256_mask_storeu_epi8(to, static_cast<__mmask32>(mask), reinterpret_cast<__m256i>(x.raw));
  } else {
    _mm_mask_storeu_epi8(to, static_cast<__mmask16>(mask), reinterpret_cast<__m128i>(resize<16 / sizeof(T)>(x).raw));
  }
}

#else

// Without masks a tail is moved in halves, quarters and so on, which stay in registers.

template <class T, std::size_t N = lanes<T>>
WEFT_INLINE Pack<T, N> load(const T* from, Index count) {
  constexpr Index half = N / 2;
  if constexpr (N == 1) {
    return load<T, 1>(from);
  } else {
    const bool past_half = count > half;
    const auto rest = load<T, half>(past_half ? from + half : from, past_half ? count - half : count);
    if (past_half) return shuffle<N, Every<0>>(load<T, half>(from), rest);
    return resize<N>(rest);
  }
}

template <class T, std::size_t N>
WEFT_INLINE void store(T* to, Pack<T, N> x, Index count) {
  constexpr Index half = N / 2;
  if constexpr (N == 1) {
    store(to, x);
  } else {
    auto rest = shuffle<half, Every<0>>(x, x);
    if (count > half) {
      store(to, rest);
      rest = shuffle<half, Every<half>>(x, x);
      to += half;
      count -= half;
    }
    store(to, rest, count);
  }
}

#endif

template <class P>
WEFT_INLINE P keep_first(P x, Whole /*count*/, P /*fill*/) {
  return x;
}

/// Calls `body(offset, count)` for each vector of N in [0, length).
template <Index N, class Body>
WEFT_INLINE void for_each_vector(Index length, Body body) {
  Index offset = 0;
  for (; offset + N <= length; offset += N) body(offset, Whole{});
  if (offset < length) body(offset, length - offset);
}

/// The last piece starts `Early` elements before its place.
template <std::size_t N, std::size_t Ways, std::size_t Way, std::size_t Piece, std::size_t Early>
struct DeinterleavedPiece {
  static constexpr std::size_t of(std::size_t lane) {
    const std::size_t position = lane * Ways + Way;
    if (position / N == Piece) return N + position % N + (Piece + 1 == Ways ? Early : 0);
    return Piece == 1 && position < N ? position : lane;
  }
};

/// Every `Ways`th element of the sequence `pieces`, from element `Way` on.
template <std::size_t Way, std::size_t Early = 0, class T, std::size_t N, std::size_t Ways,
          std::size_t Piece = Ways - 1>
WEFT_INLINE Pack<T, N> deinterleaved(const Pack<T, N> (&pieces)[Ways]) {
  if constexpr (Piece == 0) {
    return pieces[0];
  } else {
    return shuffle<N, DeinterleavedPiece<N, Ways, Way, Piece, Early>>(
        deinterleaved<Way, Early, T, N, Ways, Piece - 1>(pieces), pieces[Piece]);
  }
}

/// Every `Step`th element, picked out of whole vectors. It reads the gaps, and with `LastGap` that after the last one.
template <std::size_t Step, bool LastGap, class T, std::size_t N = lanes<T>>
WEFT_INLINE Pack<T, N> load_strided(const T* from) {
  static_assert(Step <= N);
  constexpr std::size_t early = LastGap ? 0 : Step - 1;
  Pack<T, N> pieces[Step];
  WEFT_UNROLL
  for (std::size_t piece = 0; piece < Step; ++piece)
    pieces[piece] = load<T, N>(from + piece * N - (piece + 1 == Step ? early : 0));
  return deinterleaved<0, early>(pieces);
}

template <std::size_t N, std::size_t Ways, std::size_t Piece, std::size_t Way>
struct InterleavedWay {
  static constexpr std::size_t of(std::size_t lane) {
    const std::size_t position = Piece * N + lane;
    if (position % Ways == Way) return N + position / Ways;
    return Way == 1 ? position / Ways : lane;
  }
};

/// Vector number `Piece` of the sequence that takes one lane from each of `ways` in turn.
template <std::size_t Piece, class T, std::size_t N, std::size_t Ways, std::size_t Way = Ways - 1>
WEFT_INLINE Pack<T, N> interleaved(const Pack<T, N> (&ways)[Ways]) {
  if constexpr (Way == 0) {
    return ways[0];
  } else {
    return shuffle<N, InterleavedWay<N, Ways, Piece, Way>>(interleaved<Piece, T, N, Ways, Way - 1>(ways), ways[Way]);
  }
}

template <class T, std::size_t N, std::size_t Ways>
WEFT_INLINE void store_interleaved(T* to, const Pack<T, N> (&ways)[Ways]) {
  [&]<std::size_t... Piece>(std::index_sequence<Piece...>) WEFT_INLINE_LAMBDA {
    (store(to + Piece * N, interleaved<Piece>(ways)), ...);
  }
  (std::make_index_sequence<Ways>{});
}

}  // namespace weft::simd::inline WEFT_ISA
