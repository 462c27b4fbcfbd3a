#pragma once

#include <cstddef>

#include "weft/core/parallel.hpp"
#include "weft/kernels/gemm.hpp"
#include "weft/kernels/gemv.hpp"
#include "weft/kernels/narrow_matmul.hpp"

// Small products go straight to the tiles, because planning blocks would take as long as multiplying. The order of the
// additions does not depend on the way here, which an epilogue or a batch may change.

namespace weft::detail::inline WEFT_ISA {

template <class T>
constexpr bool stays_in_l1(Grid<const T> right, Index depth, Index cols) {
  return right.col_step == 1 && fits_l1<T>(depth, greater(cols, magnitude(right.row_step)));
}

/// Whether the right matrix fits L1, as it lies or packed, and the work is too little for threads.
template <class T>
WEFT_INLINE bool needs_no_blocks(Index rows, Grid<const T> right, Index depth, Index cols) {
  // One row would take a matrix with contiguous columns where it lies, and add in another order.
  const bool fits = right.col_step == 1 ? stays_in_l1(right, depth, cols) : rows > 1 && fits_l1<T>(depth, cols);
  return fits && cols > 1 && rows <= row_limit && depth <= depth_limit<T> &&
         product_cycles<T>(rows, cols, depth) < 2 * cycles_worth_a_thread &&
         !suits_narrow_product<T>(rows, right, depth, cols);
}

/// The rows of `left` are contiguous. `whole`, if not null, is the array that `right` is all of.
template <class T>
WEFT_NOINLINE void multiply_unblocked(const Finish<T>& finish, const Grid<const T>& left, const Grid<const T>& right,
                                      Index rows, Index depth, Index cols, const Array* whole = nullptr) {
  Scratch scratch;
  const T* packed = nullptr;
  if (!reads_exactly<T>(cols) || !stays_in_l1(right, depth, cols)) {
    if (whole != nullptr && whole->cache != nullptr) packed = cached_panels<T>(*whole);
    if (packed == nullptr) {
      T* form = scratch.take<T>(depth * padded_cols<T>(cols));
      pack_panels(form, right, depth, cols);
      packed = form;
    }
  }
  const auto panel_at = [&](Index col) WEFT_INLINE_LAMBDA {
    return packed != nullptr ? packed_panel(packed, depth, col, cols) : right.from(0, col);
  };
  if (rows == 1) return gemv_by_panels(finish, left.data, depth, cols, panel_at);
  const T** left_rows = scratch.take<const T*>(rows);
  for (Index row = 0; row < rows; ++row) left_rows[row] = left.at(row, 0);
  const Index pitch = panel_cols<T> * (packed != nullptr ? depth : 1);
  for_each_part<T>(cols, [&](Index col, Index part) WEFT_INLINE_LAMBDA {
    const Grid<const T> panel = panel_at(col);
    multiply_tiles(plain_job(left_rows, depth, panel.data, panel.row_step, pitch), finish, 0, col, rows, part);
  });
}

/// Whether a constant is better read from its panels with no blocks: it may stay in L2, as in a recurrent cell, and so
/// few tiles read it that fetching it ahead would be a large part of the traffic.
template <class T>
constexpr bool suits_unblocked_constant(Index rows, Index depth, Index cols) {
  if (rows == 1) return suits_gemv_by_panels<T>(depth, cols);
  return rows < 2 * tile_rows && cols > 1 && depth <= depth_limit<T> &&
         depth * padded_cols<T>(cols) * Index{sizeof(T)} <= 4 * right_block_bytes;
}

template <class T>
WEFT_INLINE bool multiplies_unblocked(Index rows, Grid<const T> right, Index depth, Index cols, bool is_constant) {
  return (is_constant && suits_unblocked_constant<T>(rows, depth, cols)) || needs_no_blocks(rows, right, depth, cols);
}

/// Multiplies one matrix or vector by a matrix, if that needs no blocks and the results no staging.
template <class T>
WEFT_INLINE bool multiply_if_small(const Target& target, const Array& a, const Array& b) {
  const Array& out = target.out;
  if (b.rank() != 2 || a.strides().back() != 1 || out.strides().back() != 1 || target.simple == nullptr) return false;
  const Index rows = a.rank() > 1 ? a.shape().back(1) : 1, depth = b.shape()[0], cols = b.shape()[1];
  if (a.rank() > 2 && a.count() != rows * depth) return false;
  const Grid<const T> right = {b.as<const T>(), b.strides()[0], b.strides()[1]};
  if (!multiplies_unblocked(rows, right, depth, cols, b.cache != nullptr)) return false;

  const SimpleEpilogue& simple = *target.simple;
  auto finish = Finish<T>::storing(out.as<T>(), out.layout.broadcast_stride(0, 2));
  for (std::size_t term = 0; term < simple.addend_count; ++term) {
    const Array& addend = target.epilogue.inputs[simple.addends[term]];
    if (addend.layout.broadcast_stride(1, 2) != 1) return false;
    finish.add(addend.as<const T>(), addend.layout.broadcast_stride(0, 2));
  }
  finish.clamp_as(simple);
  multiply_unblocked(finish, {a.as<const T>(), a.layout.broadcast_stride(0, 2), 1}, right, rows, depth, cols, &b);
  if (simple.activation != nullptr) activate(simple, finish.out, finish.row_step, rows, cols);
  return true;
}

/// Multiplies each matrix of `a`, whose rows are contiguous, by its own of `b`. None of them needs blocks.
template <class T>
void multiply_small_batch(const Output<T>& output, const Dims& batch, const Array& a, const Array& b) {
  const Index rows = a.shape().back(1), depth = b.shape().back(1), cols = b.shape().back();
  parallel_for(batch.product(), product_cycles<T>(batch.product() * rows, cols, depth), [&](Index begin, Index end) {
    Scratch scratch;
    typename Output<T>::Writer writer(scratch, output, rows * cols);
    for (Index entry = begin; entry < end; ++entry) {
      multiply_unblocked(writer.open({entry * rows, rows, 0, cols}), matrix_at<T>(a, batch, entry),
                         matrix_at<T>(b, batch, entry), rows, depth, cols, b.rank() == 2 ? &b : nullptr);
      writer.close();
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA
