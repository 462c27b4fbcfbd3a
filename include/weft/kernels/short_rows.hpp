#pragma once

#include <cstddef>

#include "weft/kernels/copy_block.hpp"
#include "weft/kernels/reducers.hpp"

// In a row of a few vectors, folding the lanes costs as much as all the rest. Rows that go together, as many as a
// vector has lanes, share that step.

namespace weft::detail::inline WEFT_ISA {

template <class T>
inline constexpr Index longest_short_row = 16 * simd::lanes<T>;

/// Lane `i` of the result is the fold of the lanes of `packs[i]`, which it overwrites.
template <class T, std::size_t N, std::size_t Block = N / 2>
WEFT_INLINE simd::Pack<T, N> fold_lanes_of_each(simd::Pack<T, N> (&packs)[N], auto fold) {
  if constexpr (Block == 0) {
    return packs[0];
  } else {
    WEFT_UNROLL
    for (std::size_t at = 0; at < Block; ++at) {
      packs[at] = fold(simd::shuffle<N, simd::Blocks<N, Block, false>>(packs[at], packs[at + Block]),
                       simd::shuffle<N, simd::Blocks<N, Block, true>>(packs[at], packs[at + Block]));
    }
    return fold_lanes_of_each<T, N, Block / 2>(packs, fold);
  }
}

/// From one row to as many as a vector has lanes.
template <class T>
struct ShortRows {
  static constexpr Index n = simd::lanes<T>;
  static constexpr Index together = lesser(4, n);

  const T* data;
  Index step;
  Index count;
  Index length;

  /// Folds each row's vectors by `add(total, row number, vector, count)`, and then calls `keep(row number, total)`.
  /// Rows past the last give some value.
  template <class Total>
  WEFT_INLINE void fold(Total start, auto add, auto keep) const {
    WEFT_UNROLL
    for (Index first = 0; first < n; first += together) {
      Total totals[together];
      const T* rows[together];
      WEFT_UNROLL
      for (Index row = 0; row < together; ++row) {
        totals[row] = start;
        rows[row] = data + lesser(first + row, count - 1) * step;
      }
      simd::for_each_vector<n>(first < count ? length : 0, [&](Index at, auto lanes) WEFT_INLINE_LAMBDA {
        WEFT_UNROLL
        for (Index row = 0; row < together; ++row) {
          add(totals[row], first + row, simd::load<T>(rows[row] + at, lanes), lanes);
        }
      });
      WEFT_UNROLL
      for (Index row = 0; row < together; ++row) keep(first + row, totals[row]);
    }
  }
};

/// A ValueReducer that takes short rows together.
template <class Fold, class T, bool Average>
struct FoldReducer : ValueReducer<Fold, T, Average> {
  using Base = ValueReducer<Fold, T, Average>;
  using P = simd::Pack<T>;
  static constexpr Index n = simd::lanes<T>;

  static void fold_each_row(const Grid<std::byte>& block, Index rows, Index cols, Index first, std::byte* states) {
    if constexpr (sizeof(T) >= 4) {
      if (rows >= n && cols > Base::reducer.short_row && cols <= longest_short_row<T>) {
        return fold_together(reinterpret_cast<T*>(states), reinterpret_cast<const T*>(block.data), block.row_step, rows,
                             cols);
      }
    }
    Base::fold_each_row(block, rows, cols, first, states);
  }

  static constexpr Reducer reducer = [] {
    Reducer changed = Base::reducer;
    changed.fold_each_row = fold_each_row;
    return changed;
  }();

 private:
  static void fold_together(T* results, const T* values, Index step, Index rows, Index cols) {
    const P identity = simd::splat(Fold::template identity<T>);
    for_each_overlapping<n>(rows, [=](Index first) WEFT_INLINE_LAMBDA {
      P totals[n];
      ShortRows<T>{values + first * step, step, n, cols}.fold(
          identity,
          [=](P& total, Index /*row*/, P x, auto lanes)
              WEFT_INLINE_LAMBDA { total = Fold{}(total, simd::keep_first(x, lanes, identity)); },
          [&](Index row, P total) WEFT_INLINE_LAMBDA { totals[row] = total; });
      simd::store(results + first, fold_lanes_of_each(totals, Fold{}));
    });
  }
};

}  // namespace weft::detail::inline WEFT_ISA
