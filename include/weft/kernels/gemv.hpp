#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "weft/kernels/copy_block.hpp"
#include "weft/kernels/panels.hpp"
#include "weft/kernels/tile.hpp"
#include "weft/simd/memory.hpp"
#include "weft/simd/native.hpp"

// A vector times a matrix. Each matrix element is used once, so these read it where it lies, in the order it lies.

namespace weft::detail::inline WEFT_ISA {

/// The outputs of one call. Their sums stay in L1.
inline constexpr Index gemv_block = 4096;

/// How many terms are added in sequence in one lane before they join the total.
inline constexpr Index gemv_run = 1024;

/// The rows or columns that are read side by side. Memory delivers a fifth less to four streams, and no more to
/// sixteen.
inline constexpr Index gemv_streams = 8;

template <Index Rows, class T>
WEFT_INLINE void add_scaled_rows(T* sums, const T* x, Grid<const T> matrix, Index cols) {
  simd::Pack<T> scales[Rows];
  WEFT_UNROLL
  for (Index row = 0; row < Rows; ++row) scales[row] = simd::splat(x[row]);
  simd::for_each_vector<simd::lanes<T>>(cols, [&](Index col, auto count) WEFT_INLINE_LAMBDA {
    auto sum = simd::load(sums + col);
    WEFT_UNROLL
    for (Index row = 0; row < Rows; ++row) {
      sum = simd::mul_add(scales[row], simd::load<T>(matrix.data + row * matrix.row_step + col, count), sum);
    }
    simd::store(sums + col, sum);
  });
}

/// For a matrix with contiguous rows. `y` and `work` have room for `cols`, rounded up to whole vectors.
template <class T>
WEFT_NOINLINE void gemv_by_rows(T* y, T* work, const T* x, Grid<const T> matrix, Index depth, Index cols) {
  constexpr Index n = simd::lanes<T>;
  constexpr Index together = gemv_streams;
  for (Index start = 0; start < depth; start += gemv_run) {
    T* sums = start == 0 ? y : work;
    for (Index col = 0; col < cols; col += n) simd::store(sums + col, simd::Pack<T>{});
    const Index end = lesser(depth, start + gemv_run);
    Index k = start;
    for (; k + together <= end; k += together) add_scaled_rows<together>(sums, x + k, matrix.from(k, 0), cols);
    for (; k < end; ++k) add_scaled_rows<1>(sums, x + k, matrix.from(k, 0), cols);
    for (Index col = 0; start > 0 && col < cols; col += n)
      simd::store(y + col, simd::load(y + col) + simd::load(work + col));
  }
}

template <Index Cols, class T>
WEFT_INLINE void dot_columns(T* y, const T* x, Grid<const T> matrix, Index depth) {
  constexpr Index n = simd::lanes<T>;
  simd::Pack<T> totals[Cols] = {};
  for (Index start = 0; start < depth; start += gemv_run * n) {
    simd::Pack<T> sums[Cols] = {};
    simd::for_each_vector<n>(lesser(gemv_run * n, depth - start), [&](Index k, auto count) WEFT_INLINE_LAMBDA {
      const auto values = simd::load<T>(x + start + k, count);
      WEFT_UNROLL
      for (Index col = 0; col < Cols; ++col) {
        sums[col] =
            simd::mul_add(values, simd::load<T>(matrix.data + col * matrix.col_step + start + k, count), sums[col]);
      }
    });
    WEFT_UNROLL
    for (Index col = 0; col < Cols; ++col) totals[col] = totals[col] + sums[col];
  }
  WEFT_UNROLL
  for (Index col = 0; col < Cols; ++col) y[col] = simd::sum_lanes(totals[col]);
}

/// For a matrix with contiguous columns.
template <class T>
WEFT_NOINLINE void gemv_by_columns(T* y, const T* x, Grid<const T> matrix, Index depth, Index cols) {
  constexpr Index together = gemv_streams;
  Index col = 0;
  for (; col + together <= cols; col += together) dot_columns<together>(y + col, x, matrix.from(0, col), depth);
  for (; col < cols; ++col) dot_columns<1>(y + col, x, matrix.from(0, col), depth);
}

/// Whether a constant is worth packing after all: one that stays in L2, as in a recurrent cell or a small network, is
/// read a quarter faster from aligned panels, whose sums need no folding across lanes.
template <class T>
constexpr bool suits_gemv_by_panels(Index depth, Index cols) {
  return 2 * cols >= simd::lanes<T> && depth <= gemv_run && depth * cols * Index{sizeof(T)} <= 1024 * 1024;
}

/// One row times a panel of `Vectors`, which is read as a tile would. Its rows take turns in several sums, enough to
/// cover the latency.
template <Index Vectors, class T>
void gemv_by_panel(const Finish<T>& finish, Index col, const T* x, const T* panel, Index step, Index depth,
                   Index last_lanes) {
  constexpr Index n = simd::lanes<T>;
  constexpr Index ways = narrow_tile_rows / Vectors;
  simd::Pack<T> sums[ways][1][Vectors] = {};
  const auto add_row = [&](Index way) WEFT_INLINE_LAMBDA {
    const auto value = simd::splat(*x++);
    WEFT_UNROLL
    for (Index v = 0; v < Vectors; ++v) {
      sums[way][0][v] = simd::mul_add(value, load_from_panel<Vectors>(panel + v * n, last_lanes), sums[way][0][v]);
    }
    panel += step;
  };
  for (; depth >= ways; depth -= ways) {
    WEFT_UNROLL
    for (Index way = 0; way < ways; ++way) add_row(way);
  }
  for (; depth > 0; --depth) add_row(0);
  WEFT_UNROLL
  for (Index way = ways - 1; way > 0; --way) {
    WEFT_UNROLL
    for (Index v = 0; v < Vectors; ++v) sums[(way - 1) / 2][0][v] = sums[(way - 1) / 2][0][v] + sums[way][0][v];
  }
  finish.store(0, col, sums[0], last_lanes);
}

/// `panel_at(col)` gives the panel that starts at a column, as a Grid.
template <class T, class PanelAt>
WEFT_INLINE void gemv_by_panels(const Finish<T>& finish, const T* x, Index depth, Index cols, PanelAt panel_at) {
  constexpr Index n = simd::lanes<T>;
  static constexpr auto kernels = []<Index... Size>(std::integer_sequence<Index, Size...>) {
    return std::array{gemv_by_panel<Size + 1, T>...};
  }
  (std::make_integer_sequence<Index, tile_vectors>{});
  for (Index col = 0; col < cols; col += panel_cols<T>) {
    const Grid<const T> panel = panel_at(col);
    const Index last = lesser(panel_cols<T>, cols - col) - 1;
    kernels[static_cast<std::size_t>(last / n)](finish, col, x, panel.data, panel.row_step, depth, last % n + 1);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
