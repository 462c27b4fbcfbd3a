#pragma once

#include <cstddef>

#include "weft/core/dims.hpp"
#include "weft/core/memory.hpp"
#include "weft/simd/memory.hpp"
#include "weft/simd/shuffle.hpp"

// Copies a matrix between any two pairs of steps. Every strided or transposed operand in weft passes through here.

namespace weft::detail::inline WEFT_ISA {

/// A matrix in memory, without its size. Steps count elements.
template <class T>
struct Grid {
  T* data;
  Index row_step;
  Index col_step;

  T* at(Index row, Index col) const { return data + row * row_step + col * col_step; }
  Grid from(Index row, Index col) const { return {at(row, col), row_step, col_step}; }
  Grid transposed() const { return {data, col_step, row_step}; }
};

/// Calls `body(offset)` on blocks of N that cover a `length` of at least N; the last may overlap the one before.
template <Index N, class Body>
WEFT_INLINE void for_each_overlapping(Index length, Body body) {
  for (Index offset = 0; offset < length; offset += N) body(lesser(offset, length - N));
}

template <Index N, class U>
WEFT_INLINE void transpose_tile(Grid<U> to, Grid<const U> from, Index row, Index col) {
  simd::Pack<U, N> tile[N];
  const U* source = from.data + row + col * from.col_step;
  WEFT_UNROLL
  for (Index line = 0; line < N; ++line) tile[line] = simd::load<U, N>(source + line * from.col_step);
  simd::transpose(tile);
  U* target = to.data + row * to.row_step + col;
  WEFT_UNROLL
  for (Index line = 0; line < N; ++line) simd::store(target + line * to.row_step, tile[line]);
}

/// For a source whose columns are contiguous and a destination whose rows are. It moves squares a cache line wide,
/// along the source's lines.
template <Index N, class U>
void copy_transposing(Grid<U> to, Grid<const U> from, Index rows, Index cols) {
  constexpr Index side = cache_line / sizeof(U);
  // Rows that lie a multiple of 1 KiB apart would put a column of squares into a few cache sets. A diagonal meets all.
  const Index skew = to.row_step * Index{sizeof(U)} % 1024 == 0 ? side : 0;
  for (Index start = 0; start < cols; start += side) {
    for (Index top = 0, left = start; top < rows; top += side, left = left + skew < cols ? left + skew : 0) {
      for (Index row = 0; row < side && (row == 0 || top + row < rows); row += N) {
        for (Index col = 0; col < side && (col == 0 || left + col < cols); col += N) {
          transpose_tile<N>(to, from, lesser(top + row, rows - N), lesser(left + col, cols - N));
        }
      }
    }
  }
}

/// Joins a few contiguous columns, such as colour planes, into dense rows.
template <Index Ways, Index N, class U>
void copy_interleaving(U* to, Grid<const U> from, Index rows) {
  for_each_overlapping<N>(rows, [=](Index row) WEFT_INLINE_LAMBDA {
    simd::Pack<U, N> ways[Ways];
    WEFT_UNROLL
    for (Index way = 0; way < Ways; ++way) ways[way] = simd::load<U, N>(from.data + row + way * from.col_step);
    simd::store_interleaved(to + row * Ways, ways);
  });
}

/// For a source whose rows step backwards or skip a few elements.
template <Index Step, Index N, class U>
void copy_stepping(Grid<U> to, Grid<const U> from, Index rows, Index cols) {
  for (Index row = 0; row < rows; ++row) {
    for_each_overlapping<N>(cols, [=](Index col) WEFT_INLINE_LAMBDA {
      const U* source = from.data + row * from.row_step + col * Step;
      U* target = to.data + row * to.row_step + col;
      if constexpr (Step < 0) {
        simd::store(target, simd::reverse(simd::load<U, N>(source - (N - 1))));
      } else {
        simd::store(target, simd::load_strided<Step, U, N>(source));
      }
    });
  }
}

/// For a source whose rows are contiguous, or one value each.
template <class U>
void copy_rows(Grid<U> to, Grid<const U> from, Index rows, Index cols) {
  for (Index row = 0; row < rows; ++row) {
    const U* source = from.at(row, 0);
    U* target = to.at(row, 0);
    if (from.col_step == 1) {
      simd::for_each_vector<simd::lanes<U>>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
        simd::store(target + col, simd::load<U>(source + col, count), count);
      });
    } else {
      const auto value = simd::splat(simd::load<U, 1>(source).raw[0]);
      simd::for_each_vector<simd::lanes<U>>(
          cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA { simd::store(target + col, value, count); });
    }
  }
}

/// Tries the patterns that have a vector form, for a destination whose rows are contiguous.
template <class U>
bool copy_in_vectors(Grid<U> to, Grid<const U> from, Index rows, Index cols) {
  constexpr Index n = lesser(simd::lanes<U>, 16);  // a larger square would not fit the registers
  const auto by = [&](auto copy, auto... arguments) {
    copy(arguments...);
    return true;
  };
  if (from.col_step == 1 || from.col_step == 0) return by(copy_rows<U>, to, from, rows, cols);
  if (from.row_step == 1 && rows >= n && cols >= n) return by(copy_transposing<n, U>, to, from, rows, cols);
  if (cols >= n) {
    if (from.col_step == -1) return by(copy_stepping<-1, n, U>, to, from, rows, cols);
    if (from.col_step == 2) return by(copy_stepping<2, n, U>, to, from, rows, cols);
  }
  if constexpr (n >= 4) {
    if (cols >= n && from.col_step == 3) return by(copy_stepping<3, n, U>, to, from, rows, cols);
    if (cols >= n && from.col_step == 4) return by(copy_stepping<4, n, U>, to, from, rows, cols);
    if (from.row_step == 1 && rows >= n && to.row_step == cols) {
      if (cols == 2) return by(copy_interleaving<2, n, U>, to.data, from, rows);
      if (cols == 3) return by(copy_interleaving<3, n, U>, to.data, from, rows);
    }
    if (from.row_step == 1 && rows >= 4 && cols >= 4) return by(copy_transposing<4, U>, to, from, rows, cols);
  }
  return false;
}

/// The same for elements of one size, whatever their type. The two matrices must not overlap.
using CopyBlock = void (*)(Grid<std::byte> to, Grid<const std::byte> from, Index rows, Index cols);

template <std::size_t Bytes>
WEFT_NOINLINE void copy_block_of_size(Grid<std::byte> to_bytes, Grid<const std::byte> from_bytes, Index rows,
                                      Index cols) {
  using U = simd::UnsignedOfSize<Bytes>;
  Grid<U> to{reinterpret_cast<U*>(to_bytes.data), to_bytes.row_step, to_bytes.col_step};
  Grid<const U> from{reinterpret_cast<const U*>(from_bytes.data), from_bytes.row_step, from_bytes.col_step};
  if (cols == 1 || (rows > 1 && magnitude(to.row_step) < magnitude(to.col_step))) {
    to = to.transposed();
    from = from.transposed();
    std::swap(rows, cols);
  }
  if (to.col_step == -1) {
    to = {to.at(0, cols - 1), to.row_step, 1};
    from = {from.at(0, cols - 1), from.row_step, -from.col_step};
  }
  if (to.col_step == 1 && copy_in_vectors(to, from, rows, cols)) return;
  for (Index row = 0; row < rows; ++row) {
    for (Index col = 0; col < cols; ++col) __builtin_memcpy(to.at(row, col), from.at(row, col), Bytes);
  }
}

template <class T>
void copy_block(Grid<T> to, Grid<const T> from, Index rows, Index cols) {
  copy_block_of_size<sizeof(T)>({reinterpret_cast<std::byte*>(to.data), to.row_step, to.col_step},
                                {reinterpret_cast<const std::byte*>(from.data), from.row_step, from.col_step}, rows,
                                cols);
}

}  // namespace weft::detail::inline WEFT_ISA
