#pragma once

#include <concepts>
#include <cstddef>
#include <utility>

#include "weft/core/parallel.hpp"
#include "weft/kernels/gemm.hpp"
#include "weft/kernels/gemv.hpp"
#include "weft/simd/shuffle.hpp"

// Products with so few columns that a tile would leave most lanes idle, or so few rows that they would not pay for
// packing a transposed matrix. Here vectors run along the depth instead, and the lanes of each sum are added up at the
// end.

namespace weft::detail::inline WEFT_ISA {

/// Below four vectors of depth, adding up the lanes costs more than it saves. So it does below eight if the columns
/// would fill a tile. A few rows do not pay for a copy of the columns.
template <class T>
constexpr bool suits_narrow_product(Index rows, Grid<const T> right, Index depth, Index cols) {
  constexpr Index n = simd::lanes<T>;
  const bool has_contiguous_columns = right.row_step == 1 && right.col_step != 1;
  return std::floating_point<T> && depth >= 4 * n && depth <= gemv_run * n &&
         (2 * cols <= n ? rows >= 12 || has_contiguous_columns : has_contiguous_columns && rows <= n && depth >= 8 * n);
}

template <std::floating_point T>
class NarrowProduct {
 public:
  /// The axes `outer` number the rows of `a`, which are contiguous. Each `rows` of them have one matrix of `b`.
  WEFT_NOINLINE static void run(const Output<T>& output, const Dims& outer, Index rows, const Array& a,
                                const Array& b) {
    const Dims batch = outer.part(0, outer.size() - 1);
    const Index depth = b.shape().back(1), cols = b.shape().back(), step = padded_cols<T>(depth);
    const Index strips = ceil_div(rows, strip_rows), blocks = ceil_div(cols, block_cols);
    const double cycles = product_cycles<T>(outer.product(), depth, round_up(cols, group_cols));
    parallel_for(outer.product() / rows * strips * blocks, cycles, [&](Index begin, Index end) {
      Scratch scratch;
      T* copied = b.strides().back(1) == 1 ? nullptr : scratch.take<T>(cols * step);
      typename Output<T>::Writer writer(scratch, output, strip_rows * block_cols);
      const T* left[strip_rows];
      alignas(cache_line) T sums[strip_rows * block_cols];
      Grid<const T> columns{};
      for (Index job = begin; job < end; ++job) {
        Index entry = job;
        const Index col = take_digit(entry, blocks) * block_cols, row = take_digit(entry, strips) * strip_rows;
        const Index height = lesser(strip_rows, rows - row), width = lesser(block_cols, cols - col);
        if (job == begin || row + col == 0) {
          columns = matrix_at<T>(b, batch, entry).transposed();
          if (copied != nullptr)
            copy_block<T>({copied, step, 1}, std::exchange(columns, {copied, step, 1}), cols, depth);
        }
        if (job == begin || col == 0) point_at_rows(left, a, outer, entry * rows + row, height);
        multiply_strip(sums, left, height, columns.from(col, 0), width, depth);
        writer.open({entry * rows + row, height, col, width}).store_block(0, 0, sums, block_cols, height, width);
        writer.close();
      }
    });
  }

 private:
  using P = simd::Pack<T>;
  static constexpr Index n = simd::lanes<T>;
  /// A group of sums folds into one vector. It is about square, so that each load serves several products.
  static constexpr Index group_cols = lesser(4, n / 2);
  static constexpr Index group_rows = n / group_cols;
  static constexpr Index strip_rows = 64, block_cols = n;

  /// The rows of `sums` are a vector apart. A group past the edge repeats the last row or column.
  WEFT_INLINE static void multiply_strip(T* sums, const T* const* left, Index rows, Grid<const T> columns, Index cols,
                                         Index depth) {
    for (Index row = 0; row < rows; ++row) simd::store(sums + row * block_cols, P{});
    for (Index col = 0; col < cols; col += group_cols) {
      for (Index row = 0; row < rows; row += group_rows) {
        P group[n] = {};
        simd::for_each_vector<n>(depth, [&](Index k, auto count) WEFT_INLINE_LAMBDA {
          P right[group_cols];
          WEFT_UNROLL
          for (Index c = 0; c < group_cols; ++c) {
            right[c] = simd::barrier(simd::load<T>(columns.at(lesser(col + c, cols - 1), 0) + k, count));
          }
          WEFT_UNROLL
          for (Index r = 0; r < group_rows; ++r) {
            const P values = simd::barrier(simd::load<T>(left[lesser(row + r, rows - 1)] + k, count));
            WEFT_UNROLL
            for (Index c = 0; c < group_cols; ++c) {
              group[r * group_cols + c] = simd::mul_add(values, right[c], group[r * group_cols + c]);
            }
          }
        });
        T totals[n];
        simd::store(totals, sum_each(group));
        WEFT_UNROLL
        for (Index r = 0; r < group_rows; ++r) {
          __builtin_memcpy(sums + (row + r) * block_cols + col, totals + r * group_cols, group_cols * sizeof(T));
        }
      }
    }
  }

  /// Lane i is the sum of the lanes of `packs[i]`.
  template <std::size_t Count>
  WEFT_INLINE static P sum_each(const P (&packs)[Count]) {
    if constexpr (Count == 1) {
      return packs[0];
    } else {
      P halved[Count / 2];
      WEFT_UNROLL
      for (std::size_t at = 0; at < Count / 2; ++at) {
        const P a = packs[2 * at], b = packs[2 * at + 1];
        halved[at] = simd::shuffle<n, simd::Blocks<n, n / Count, false>>(a, b) +
                     simd::shuffle<n, simd::Blocks<n, n / Count, true>>(a, b);
      }
      return sum_each(halved);
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
