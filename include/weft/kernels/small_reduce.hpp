#pragma once

#include <cstddef>
#include <utility>

#include "weft/core/dims.hpp"
#include "weft/simd/pick.hpp"

namespace weft::detail::inline WEFT_ISA {

/// The offset in a dense array of `shape` of position `number` among the axes in `axes`.
constexpr std::size_t offset_among(const Dims& shape, AxisSet axes, std::size_t number) {
  std::size_t offset = 0;
  std::size_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const auto extent = static_cast<std::size_t>(shape[axis]);
    if (holds(axes, axis)) offset += std::exchange(number, number / extent) % extent * stride;
    stride *= extent;
  }
  return offset;
}

/// A reduction of a small dense array of static shape, as straight-line code.
template <class Fold, Dims Sizes, AxisSet Axes>
struct SmallReduce {
  static constexpr auto size = static_cast<std::size_t>(Sizes.product());
  static constexpr std::size_t terms = [] {
    Index count = 1;
    for (std::size_t axis = 0; axis < Sizes.size(); ++axis) count *= holds(Axes, axis) ? Sizes[axis] : 1;
    return static_cast<std::size_t>(count);
  }();

  template <std::size_t First, std::size_t Term>
  struct TermOf {
    static constexpr std::size_t of(std::size_t lane) {
      return offset_among(Sizes, ~Axes, First + lane) + offset_among(Sizes, Axes, Term);
    }
  };

  /// Terms [From, To) of N outputs, pairwise.
  template <std::size_t First, std::size_t N, std::size_t From, std::size_t To, class T>
  WEFT_INLINE static simd::Pack<T, N> fold(const T* x) {
    if constexpr (To - From == 1) {
      return simd::pick<N, TermOf<First, From>, size>(x);
    } else {
      return Fold{}(fold<First, N, From, (From + To) / 2>(x), fold<First, N, (From + To) / 2, To>(x));
    }
  }

  template <bool Average, class T>
  WEFT_INLINE static void run(T* out, const T* x) {
    simd::for_each_piece<size / terms, simd::lanes<T>>([=]<std::size_t First, std::size_t N>() WEFT_INLINE_LAMBDA {
      const auto total = fold<First, N, 0, terms>(x);
      simd::store(out + First, Average ? total / simd::splat<T, N>(static_cast<T>(terms)) : total);
    });
  }
};

}  // namespace weft::detail::inline WEFT_ISA
