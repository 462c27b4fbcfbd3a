#pragma once

#include <cstdint>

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
  constexpr Index together = 8;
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
  constexpr Index together = 4;
  Index col = 0;
  for (; col + together <= cols; col += together) dot_columns<together>(y + col, x, matrix.from(0, col), depth);
  for (; col < cols; ++col) dot_columns<1>(y + col, x, matrix.from(0, col), depth);
}

/// Whether a constant is worth packing after all: one that stays in L2, as in a recurrent cell or a small network, is
/// read a quarter faster from aligned panels, whose sums need no folding across lanes.
template <class T>
constexpr bool suits_gemv_by_panels(Index depth, Index cols) {
  return cols >= panel_cols<T> && depth <= gemv_run && depth * cols * Index{sizeof(T)} <= 1024 * 1024;
}

/// `y` has room for `cols`, rounded up to whole vectors.
template <class T>
void gemv_by_panels(T* y, const T* x, const T* panels, Index depth, Index cols) {
  const Index start = 0;
  const Index whole = cols - cols % panel_cols<T>;
  const auto finish = Finish<T>::storing(y, 0);
  TileJob<T> job = {&x, &start, 1, depth, 0, panels, panel_cols<T>, 0, 0, nullptr, 0, depth * panel_cols<T>};
  if (whole > 0) multiply_tiles(job, finish, 0, 0, 1, whole);
  job.panel += whole * depth;
  job.panel_step = padded_cols<T>(cols - whole);
  if (whole < cols) multiply_tiles(job, finish, 0, whole, 1, job.panel_step);
}

}  // namespace weft::detail::inline WEFT_ISA
