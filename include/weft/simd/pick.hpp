#pragma once

#include <bit>
#include <cstddef>
#include <utility>

#include "weft/simd/memory.hpp"
#include "weft/simd/shuffle.hpp"

// Straight-line access to small arrays whose size and index pattern are known at compile time.

namespace weft::simd::inline WEFT_ISA {

constexpr std::size_t piece_at(std::size_t first, std::size_t count, std::size_t widest) {
  return std::bit_floor(count - first < widest ? count - first : widest);
}

/// Calls `body.operator()<First, N>()` on pieces that cover [0, Count): `Widest` lanes each, then ever smaller powers
/// of two. Unlike masked tails, these let the compiler keep the whole array in registers.
template <std::size_t Count, std::size_t Widest, std::size_t First = 0, class Body>
WEFT_INLINE void for_each_piece(const Body& body) {
  if constexpr (First < Count) {
    constexpr std::size_t n = piece_at(First, Count, Widest);
    body.template operator()<First, n>();
    for_each_piece<Count, Widest, First + n>(body);
  }
}

/// Gathers the elements `Source::of(0)` to `Source::of(N - 1)` of an array by shuffling the pieces that hold them.
template <class T, std::size_t N, class Source, std::size_t Size>
struct Picker {
  static constexpr std::size_t widest = piece_at(0, Size, lanes<T>), width = N < widest ? widest : N;

  template <class Test>
  static constexpr bool every_lane(Test test) {
    bool holds = true;
    for (std::size_t lane = 0; lane < N; ++lane) holds &= test(lane, Source::of(lane));
    return holds;
  }
  static constexpr bool consecutive = every_lane([](auto lane, auto at) { return at == Source::of(0) + lane; });
  static constexpr bool uniform = every_lane([](auto, auto at) { return at == Source::of(0); });

  static constexpr std::size_t end_of(std::size_t piece) { return piece + piece_at(piece, Size, widest); }
  /// The first piece from this one on that holds one of the elements, or else `Size`.
  static constexpr std::size_t used_from(std::size_t piece) {
    while (piece < Size && every_lane([=](auto, auto at) { return at < piece || at >= end_of(piece); }))
      piece = end_of(piece);
    return piece;
  }
  static constexpr std::size_t first = used_from(0);

  template <std::size_t Piece>
  WEFT_INLINE static Pack<T, width> load_piece(const T* from) {
    return resize<width>(load<T, end_of(Piece) - Piece>(from + Piece));
  }

  /// Takes lanes from a piece. Until the `Second`, the others are still where the first piece has them.
  template <std::size_t Piece, bool Second>
  struct Joining {
    static constexpr std::size_t of(std::size_t lane) {
      const std::size_t at = Source::of(lane % N);
      if (at >= Piece && at < end_of(Piece)) return width + at - Piece;
      return Second && at < Piece ? at - first : lane;
    }
  };

  template <std::size_t Piece, bool Second = false>
  WEFT_INLINE static Pack<T, N> join(const T* from, Pack<T, width> earlier) {
    constexpr std::size_t next = used_from(end_of(Piece));
    if constexpr (next == Size) {
      return shuffle<N, Joining<Piece, Second>>(earlier, load_piece<Piece>(from));
    } else if constexpr (Piece == first) {
      return join<next, true>(from, earlier);
    } else {
      return join<next>(from, shuffle<width, Joining<Piece, Second>>(earlier, load_piece<Piece>(from)));
    }
  }
};

/// Lane `i` is `from[Source::of(i)]`, where `from` has `Size` elements.
template <std::size_t N, class Source, std::size_t Size, class T>
WEFT_INLINE Pack<T, N> pick(const T* from) {
  using Plan = Picker<T, N, Source, Size>;
  if constexpr (Plan::uniform) {
    return splat<T, N>(load_one(from + Source::of(0)));
  } else if constexpr (Plan::consecutive && Plan::used_from(Plan::end_of(Plan::first)) == Size) {
    return load<T, N>(from + Source::of(0));
  } else {
    return Plan::template join<Plan::first>(from, Plan::template load_piece<Plan::first>(from));
  }
}

}  // namespace weft::simd::inline WEFT_ISA
