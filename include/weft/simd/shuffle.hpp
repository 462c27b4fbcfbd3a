#pragma once

#include <cstddef>
#include <utility>

#include "weft/simd/pack.hpp"

namespace weft::simd::inline WEFT_ISA {

template <class Source, class T, std::size_t N, std::size_t... Lane>
WEFT_INLINE Pack<T, sizeof...(Lane)> shuffle_lanes(Pack<T, N> a, Pack<T, N> b,
                                                   [[maybe_unused]] std::index_sequence<Lane...> lanes) {
  if constexpr (sizeof...(Lane) == 1) {
    constexpr std::size_t source = Source::of(0);
    return splat<T, 1>(source < N ? a.raw[source % N] : b.raw[source % N]);
  } else if constexpr (N == 1) {
    return {Vector<T, sizeof...(Lane)>{(Source::of(Lane) == 0 ? a.raw[0] : b.raw[0])...}};
  } else if constexpr (std::is_same_v<T, double> && N == 8) {
    // g++ 12 mistakes some shuffles of eight doubles that cross 16-byte lanes for vpermilpd, which cannot.
    return bits_as<T>(shuffle_lanes<Source>(bits_as<std::int64_t>(a), bits_as<std::int64_t>(b), lanes));
  } else {
    return {__builtin_shufflevector(a.raw, b.raw, Source::of(Lane)...)};
  }
}

/// `Count` lanes, of which lane `i` is lane `Source::of(i)` of `a` followed by `b`.
template <std::size_t Count, class Source, class T, std::size_t N>
WEFT_INLINE Pack<T, Count> shuffle(Pack<T, N> a, Pack<T, N> b) {
  return shuffle_lanes<Source>(a, b, std::make_index_sequence<Count>{});
}

template <std::size_t First, int Step = 1>
struct Every {
  static constexpr std::size_t of(std::size_t lane) { return First + lane * static_cast<std::size_t>(Step); }
};

template <std::size_t Last>
struct UpTo {
  static constexpr std::size_t of(std::size_t lane) { return lane < Last ? lane : Last; }
};

/// The first `Count` lanes, padded with zeros.
template <std::size_t Count, class T, std::size_t N>
WEFT_INLINE Pack<T, Count> resize(Pack<T, N> x) {
  if constexpr (Count == N) {
    return x;
  } else if constexpr (N > 1 && Count > 2 * N) {  // g++ would do more than double it by way of the stack
    return resize<Count>(resize<2 * N>(x));
  } else {
    return shuffle<Count, UpTo<N>>(x, Pack<T, N>{});
  }
}

template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> reverse(Pack<T, N> x) {
  return shuffle<N, Every<N - 1, -1>>(x, x);
}

/// Folds the lanes into one value, pairwise.
template <class T, std::size_t N, class Combine>
WEFT_INLINE T fold_lanes(Pack<T, N> x, Combine combine) {
  // Vectors under 16 bytes compile poorly, so the last steps shift within one register.
  if constexpr (sizeof(x) > 16) {
    return fold_lanes(combine(shuffle<N / 2, Every<0>>(x, x), shuffle<N / 2, Every<N / 2>>(x, x)), combine);
  } else {
    if constexpr (N > 8) x = combine(x, shuffle<N, Every<8>>(x, x));
    if constexpr (N > 4) x = combine(x, shuffle<N, Every<4>>(x, x));
    if constexpr (N > 2) x = combine(x, shuffle<N, Every<2>>(x, x));
    if constexpr (N > 1) x = combine(x, shuffle<N, Every<1>>(x, x));
    return x.raw[0];
  }
}

template <class T, std::size_t N>
WEFT_INLINE T sum_lanes(Pack<T, N> x) {
  return fold_lanes(x, [](auto a, auto b) WEFT_INLINE_LAMBDA { return a + b; });
}

/// Interleaves the lower or upper halves of each group of `Group` lanes.
template <std::size_t N, std::size_t Group, bool Upper>
struct Zip {
  static constexpr std::size_t of(std::size_t lane) {
    return lane % 2 * N + lane / Group * Group + (Upper ? Group / 2 : 0) + lane % Group / 2;
  }
};

/// Takes the even or odd blocks of `Block` lanes, in turn from each operand.
template <std::size_t N, std::size_t Block, bool Odd>
struct Blocks {
  static constexpr std::size_t of(std::size_t lane) {
    return lane / Block % 2 * N + lane / (2 * Block) * 2 * Block + (Odd ? Block : 0) + lane % Block;
  }
};

/// Transposes N packs in registers: first within each 16 bytes, where shuffles are cheapest, then between them.
template <std::size_t Stage = 1, class T, std::size_t N>
WEFT_INLINE void transpose(Pack<T, N> (&rows)[N]) {
  constexpr std::size_t group = N * sizeof(T) < 16 ? N : 16 / sizeof(T);
  if constexpr (Stage < N) {
    Pack<T, N> next[N];
    WEFT_UNROLL
    for (std::size_t pair = 0; pair < N / 2; ++pair) {
      if constexpr (Stage < group) {
        const std::size_t row = pair / (group / 2) * group + pair % (group / 2);
        next[2 * pair] = shuffle<N, Zip<N, group, false>>(rows[row], rows[row + group / 2]);
        next[2 * pair + 1] = shuffle<N, Zip<N, group, true>>(rows[row], rows[row + group / 2]);
      } else {
        const std::size_t row = pair / Stage * 2 * Stage + pair % Stage;
        next[row] = shuffle<N, Blocks<N, Stage, false>>(rows[row], rows[row + Stage]);
        next[row + Stage] = shuffle<N, Blocks<N, Stage, true>>(rows[row], rows[row + Stage]);
      }
    }
    WEFT_UNROLL
    for (std::size_t row = 0; row < N; ++row) rows[row] = next[row];
    transpose<2 * Stage>(rows);
  }
}

}  // namespace weft::simd::inline WEFT_ISA
