#pragma once

#include <concepts>
#include <cstddef>

#include "weft/core/array.hpp"
#include "weft/core/parallel.hpp"
#include "weft/kernels/gemm.hpp"
#include "weft/kernels/gemv.hpp"
#include "weft/kernels/map.hpp"
#include "weft/kernels/narrow_matmul.hpp"
#include "weft/kernels/output.hpp"
#include "weft/kernels/precompiled.hpp"
#include "weft/kernels/unblocked_matmul.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Multiplies the one row of each `a` by its `b`.
template <class T>
void multiply_vectors(const Output<T>& output, const Dims& batch, const Array& vectors, const Array& matrices) {
  Scratch scratch;
  const Array a = with_contiguous_rows<T>(scratch, vectors);
  const Index depth = matrices.shape().back(1);
  const Index cols = matrices.shape().back();
  const bool by_columns = matrices.strides().back(1) == 1 && (matrices.strides().back() != 1 || cols == 1);
  const bool is_one_matrix = matrices.count() == depth * cols;
  const bool by_panels = is_one_matrix && matrices.cache != nullptr && suits_gemv_by_panels<T>(depth, cols);
  const T* packed = by_panels ? cached_panels<T>(matrices) : nullptr;
  if (by_panels && packed == nullptr) {  // the cache is full, which must not change the order of the additions
    T* form = scratch.take<T>(depth * padded_cols<T>(cols));
    pack_panels(form, matrix_at<T>(matrices, {}, 0), depth, cols);
    packed = form;
  }
  const Array b = by_columns || packed != nullptr ? matrices : with_contiguous_rows<T>(scratch, matrices);
  const Index entries = batch.product();

  const double cycles = 4 * product_cycles<T>(entries, cols, depth);
  const Index shares = ceil_div(threads_for(cycles), entries);
  const Index block =
      even_block(cols, lesser(gemv_block, ceil_div(cols, shares)), packed != nullptr ? panel_cols<T> : simd::lanes<T>);
  const Index blocks = ceil_div(cols, block);
  parallel_for(entries * blocks, cycles, [&](Index begin, Index end) {
    Scratch local;
    T* y = local.take<T>(2 * block);
    typename Output<T>::Writer writer(local, output, block);
    for (Index job = begin; job < end; ++job) {
      const Index entry = job / blocks;
      const Index col = job % blocks * block;
      const Index width = lesser(block, cols - col);
      const T* x = matrix_at<T>(a, batch, entry).data;
      const Grid<const T> matrix = matrix_at<T>(b, batch, entry).from(0, col);
      if (packed != nullptr) {
        gemv_by_panels(Finish<T>::storing(y, 0), x, depth, padded_cols<T>(width),
                       [&](Index at) { return packed_panel(packed, depth, col + at, cols); });
      } else if (by_columns) {
        gemv_by_columns(y, x, matrix, depth, width);
      } else {
        gemv_by_rows(y, y + block, x, matrix, depth, width);
      }
      writer.open({entry, 1, col, width}).store_block(0, 0, y, 0, 1, width);
      writer.close();
    }
  });
}

template <class T>
void multiply_matrices(const Output<T>& output, const Dims& batch, const Array& left, const Array& b) {
  Scratch scratch;
  const Array a = with_contiguous_rows<T>(scratch, left);
  const Index depth = b.shape().back(1);
  const Index cols = b.shape().back();
  Dims outer = batch;
  outer.push_back(a.shape().back(1));
  // With one right matrix for the whole batch, all left rows are one tall matrix.
  const Dims right_batch = b.shape().part(0, b.rank() - 2);
  const Index right_count = right_batch.product();
  const Index entries = right_count == 1 ? 1 : batch.product();
  const Index rows = right_count == 1 ? outer.product() : outer.back();
  if constexpr (std::floating_point<T>) {
    // A wide constant is packed once.
    if (suits_narrow_product<T>(rows, matrix_at<T>(b, batch, 0), depth, cols) &&
        (b.cache == nullptr || 2 * cols <= simd::lanes<T>))
      return NarrowProduct<T>::run(output, outer, rows, a, b);
  }
  if ((entries > 1 || rows == 1) && needs_no_blocks(rows, matrix_at<T>(b, batch, 0), depth, cols)) {
    return multiply_small_batch(output, batch, a, b);
  }

  const Index packed_size = depth * padded_cols<T>(cols);
  const T* packed = cached_panels<T>(b);

  const Index start = 0;
  Blocking<T> blocking(&start, 1, depth, cols);
  const double cycles = product_cycles<T>(entries * rows, cols, depth);
  const int threads = threads_for(cycles);
  Index row_blocks = ceil_div(rows, row_limit);
  if (threads > 1) {
    if (cols >= rows) blocking.share_among(threads, entries * row_blocks, cols);
    if (entries * ceil_div(cols, blocking.block_cols) % threads != 0) row_blocks = round_up(row_blocks, threads);
  }
  const Index block_rows = row_blocks == 1 ? rows : round_up(ceil_div(rows, row_blocks), tile_rows);
  row_blocks = ceil_div(rows, block_rows);
  const Index col_blocks = ceil_div(cols, blocking.block_cols);

  parallel_for(entries * row_blocks * col_blocks, cycles, [&](Index begin, Index end) {
    Scratch local;
    const T** left_rows = local.take<const T*>(block_rows);
    BlockMultiplier<T> multiplier(local, blocking, output, block_rows);
    for (Index job = begin; job < end; ++job) {
      const Index entry = job / col_blocks / row_blocks;
      const Index row = job / col_blocks % row_blocks * block_rows;
      const Index col = job % col_blocks * blocking.block_cols;
      const Index height = lesser(block_rows, rows - row);
      if (job == begin || col == 0) point_at_rows(left_rows, a, outer, entry * rows + row, height);
      RightMatrix<T> right = {packed, matrix_at<T>(b, batch, entry), cols};
      if (packed != nullptr && entry > 0) {
        right.packed += offset_at(array_of(packed, right_batch), batch, 0, entry) * packed_size;
      }
      multiplier.multiply(left_rows, height, right, col, entry * rows + row, col, job + 1 == end);
    }
  });
}

inline Array swap_last_axes(const Array& array) {
  return array.permute(moving_axis(array.rank(), array.rank() - 2, array.rank() - 1));
}

/// NumPy's matmul, for operands whose shapes are known to fit.
template <class T>
WEFT_NOINLINE void matmul(const Target& target, const Array& left, const Array& right) {
  if (target.out.count() == 0) return;
  if (left.shape().back() == 0) {
    const T zero = 0;
    return deliver(target, array_of(&zero, {}));
  }
  if (multiply_if_small<T>(target, left, right)) return;
  const bool has_rows = left.rank() > 1;
  const bool has_cols = right.rank() > 1;
  const Array& a = has_rows ? left : left.with(left.layout.unsqueeze(0));
  const Array& b = has_cols ? right : right.with(right.layout.unsqueeze(1));
  const std::size_t rank = target.out.rank();
  const Dims batch = target.out.shape().part(0, rank - (has_rows ? 1 : 0) - (has_cols ? 1 : 0));
  const Index rows = a.shape().back(1);
  const Index cols = b.shape().back();

  Scratch scratch;
  if (cols == 1) {  // the transposed product has one row
    const Output<T> output(scratch, target, natural_order(batch.size()), has_rows ? batch.size() : rank);
    return multiply_vectors(output, batch, swap_last_axes(b), swap_last_axes(a));
  }
  const Output<T> output(scratch, target, natural_order(rank - 1), rank - 1);
  const bool shares_right = batch.product() > 1 && b.count() == b.shape().back(1) * cols;
  if (rows == 1 && !shares_right && !needs_no_blocks(1, matrix_at<T>(b, batch, 0), b.shape().back(1), cols))
    return multiply_vectors(output, batch, a, b);
  multiply_matrices(output, batch, a, b);
}

}  // namespace weft::detail::inline WEFT_ISA
