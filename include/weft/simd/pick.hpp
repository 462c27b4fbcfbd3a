#pragma once

#include <bit>
#include <cstddef>
#include <utility>

#include "weft/simd/memory.hpp"
#include "weft/simd/shuffle.hpp"

// Straight-line access to small arrays whose size and index pattern are known at compile time.

namespace weft::simd::inline WEFT_ISA {

/// Calls `body.operator()<First, N>()` on pieces that cover [0, Count): `Widest` lanes each, then ever smaller powers
/// of two. Unlike masked tails, these let the compiler keep the whole array in registers.
template <std::size_t Count, std::size_t Widest, std::size_t First = 0, class Body>
WEFT_INLINE void for_each_piece(const Body& body) {
  if constexpr (First < Count) {
    constexpr std::size_t n = std::bit_floor(Count - First < Widest ? Count - First : Widest);
    body.template operator()<First, n>();
    for_each_piece<Count, Widest, First + n>(body);
  }
}

/// Where the elements `Source::of(0)` to `Source::of(N - 1)` lie among the aligned vectors of an array.
template <class Source, std::size_t N, std::size_t Width>
struct PickPlan {
  static constexpr std::size_t low = Source::of(0) / Width;
  static constexpr std::size_t high = Source::of(N - 1) / Width;

  template <class Test>
  static constexpr bool every_lane(Test test) {
    bool holds = true;
    for (std::size_t lane = 0; lane < N; ++lane) holds &= test(lane, Source::of(lane));
    return holds;
  }
  static constexpr bool consecutive = every_lane([](auto lane, auto at) { return at == Source::of(0) + lane; });
  static constexpr bool uniform = every_lane([](auto, auto at) { return at == Source::of(0); });
  static constexpr bool in_two = every_lane([](auto, auto at) { return at / Width == low || at / Width == high; });

  static constexpr std::size_t of(std::size_t lane) {
    return Source::of(lane) % Width + (Source::of(lane) / Width == low ? 0 : Width);
  }
};

/// Lane `i` is `from[Source::of(i)]`, where `from` has `Size` elements.
template <std::size_t N, class Source, std::size_t Size, class T>
WEFT_INLINE Pack<T, N> pick(const T* from) {
  constexpr std::size_t width = std::bit_floor(Size < std::size_t{lanes<T>} ? Size : lanes<T>);
  using Plan = PickPlan<Source, N, width>;
  if constexpr (Plan::consecutive) {
    return load<T, N>(from + Source::of(0));
  } else if constexpr (!Plan::uniform && Plan::in_two && Plan::low < Size / width && Plan::high < Size / width) {
    return shuffle<N, Plan>(load<T, width>(from + Plan::low * width), load<T, width>(from + Plan::high * width));
  } else {
    return [from]<std::size_t... Lane>(std::index_sequence<Lane...>) WEFT_INLINE_LAMBDA {
      return Pack<T, N>{
          Vector<T, N>{load<T, 1>(from + std::integral_constant<std::size_t, Source::of(Lane)>{}).raw[0]...}};
    }
    (std::make_index_sequence<N>{});
  }
}

}  // namespace weft::simd::inline WEFT_ISA
