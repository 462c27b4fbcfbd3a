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
  const Index last = length - N;
  for (Index offset = 0;; offset = last) {
    do {
      body(offset);
    } while ((offset += N) <= last);
    if (offset == length) return;
  }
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
WEFT_INLINE void copy_transposing(Grid<U> to, Grid<const U> from, Index rows, Index cols) {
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
WEFT_INLINE void copy_interleaving(U* to, Grid<const U> from, Index rows) {
  for_each_overlapping<N>(rows, [=](Index row) WEFT_INLINE_LAMBDA {
    simd::Pack<U, N> ways[Ways];
    WEFT_UNROLL
    for (Index way = 0; way < Ways; ++way) ways[way] = simd::load<U, N>(from.data + row + way * from.col_step);
    simd::store_interleaved(to + row * Ways, ways);
  });
}

/// For a source whose rows step backwards or skip a few elements.
template <Index Step, Index N, class U>
WEFT_INLINE void copy_stepping(Grid<U> to, Grid<const U> from, Index rows, Index cols) {
  for (Index row = 0; row < rows; ++row) {
    const U* source = from.data + row * from.row_step;
    U* target = to.data + row * to.row_step;
    if constexpr (Step < 0) {
      for_each_overlapping<N>(cols, [=](Index col) WEFT_INLINE_LAMBDA {
        simd::store(target + col, simd::reverse(simd::load<U, N>(source - col - (N - 1))));
      });
    } else {
      // Only the last vector must keep clear of the gap after its last element.
      for (Index col = 0; col + N < cols; col += N)
        simd::store(target + col, simd::load_strided<Step, true, U, N>(source + col * Step));
      simd::store(target + cols - N, simd::load_strided<Step, false, U, N>(source + (cols - N) * Step));
    }
  }
}

/// For a source whose rows are contiguous, or one value each.
template <class U>
WEFT_INLINE void copy_rows(Grid<U> to, Grid<const U> from, Index rows, Index cols) {
  for (Index row = 0; row < rows; ++row) {
    const U* source = from.at(row, 0);
    U* target = to.at(row, 0);
    if (from.col_step == 1) {
      simd::for_each_vector<simd::lanes<U>>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
        simd::store(target + col, simd::load<U>(source + col, count), count);
      });
    } else {
      const auto value = simd::splat(simd::load_one(source));
      simd::for_each_vector<simd::lanes<U>>(
          cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA { simd::store(target + col, value, count); });
    }
  }
}

/// False unless the source's rows have a step with a vector form, and fill N lanes.
template <Index N, class U>
WEFT_INLINE bool copy_if_stepping(Grid<U> to, Grid<const U> from, Index rows, Index cols) {
  const auto copy_if = [&]<Index Step>() WEFT_INLINE_LAMBDA {
    if constexpr (Step <= N) {
      if (from.col_step == Step) copy_stepping<Step, N>(to, from, rows, cols);
    }
    return Step <= N && from.col_step == Step;
  };
  return cols >= N && (copy_if.template operator()<-1>() || copy_if.template operator()<2>() ||
                       copy_if.template operator()<3>() || copy_if.template operator()<4>());
}

/// Tries the patterns that have a vector form, for a destination whose rows are contiguous.
template <class U>
WEFT_INLINE bool copy_in_vectors(Grid<U> to, Grid<const U> from, Index rows, Index cols) {
  constexpr Index n = lesser(simd::lanes<U>, 16);  // a larger square would not fit the registers
  if (from.col_step == 1 || from.col_step == 0) {
    copy_rows(to, from, rows, cols);
  } else if (from.row_step == 1 && rows >= n && cols >= n) {
    copy_transposing<n>(to, from, rows, cols);
  } else if ((n < simd::lanes<U> && copy_if_stepping<simd::lanes<U>>(to, from, rows, cols)) ||
             copy_if_stepping<n>(to, from, rows, cols)) {
    return true;
  } else if (n < 4 || from.row_step != 1) {
    return false;
  } else if (rows >= n && to.row_step == cols && cols == 2) {
    copy_interleaving<2, n>(to.data, from, rows);
  } else if (rows >= n && to.row_step == cols && cols == 3) {
    copy_interleaving<3, n>(to.data, from, rows);
  } else if (rows >= 4 && cols >= 4) {
    copy_transposing<lesser(n, 4)>(to, from, rows, cols);
  } else {
    return false;
  }
  return true;
}

/// The same for elements of one size, whatever their type. The two matrices must not overlap. g++ would pass a Grid by
/// loading two of its fields at once, and that load would wait for their stores.
using CopyBlock = void (*)(const Grid<std::byte>& to, const Grid<const std::byte>& from, Index rows, Index cols);

template <std::size_t Bytes>
WEFT_NOINLINE void copy_block_of_size(const Grid<std::byte>& to_bytes, const Grid<const std::byte>& from_bytes,
                                      Index rows, Index cols) {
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
WEFT_INLINE void copy_block(Grid<T> to, Grid<const T> from, Index rows, Index cols) {
  copy_block_of_size<sizeof(T)>({reinterpret_cast<std::byte*>(to.data), to.row_step, to.col_step},
                                {reinterpret_cast<const std::byte*>(from.data), from.row_step, from.col_step}, rows,
                                cols);
}

}  // namespace weft::detail::inline WEFT_ISA
