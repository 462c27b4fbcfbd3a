#pragma once

#include <cstddef>

#include "weft/core/parallel.hpp"
#include "weft/kernels/gemm.hpp"
#include "weft/kernels/runs.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Keeps the elements before column `cut`, or those from it on. Only the vector that holds the cut is blended.
template <class U>
WEFT_INLINE void cut_row(U* to, const U* from, Index cols, Index cut, bool keep_left) {
  constexpr Index n = simd::lanes<U>;
  const Index start = greater(0, lesser(cut, cols - 1)) / n * n;
  const Index count = lesser(n, cols - start);
  const Index rest = start + count;
  const Index left_lanes = greater(0, lesser(cut - start, n));
  const auto mixed = simd::load<U>(from + start, count);
  if (keep_left) {
    copy_run(to, from, start);
    simd::store(to + start, simd::keep_first(mixed, left_lanes, simd::Pack<U>{}), count);
    fill_run(to + rest, U{0}, cols - rest);
  } else {
    fill_run(to, U{0}, start);
    simd::store(to + start, simd::keep_first(simd::Pack<U>{}, left_lanes, mixed), count);
    copy_run(to + rest, from + rest, cols - rest);
  }
}

/// Keeps the elements on and below `diagonal`, or on and above it, in some rows of a matrix.
template <class U>
void cut_rows(Grid<U> to, Grid<const U> from, Index first_row, Index end_row, Index cols, bool lower, Index diagonal) {
  const Index first_cut = greater(-end_row, lesser(diagonal, cols)) + (lower ? 1 : 0);
  for (Index row = first_row; row < end_row; ++row)
    cut_row(to.at(row, 0), from.at(row, 0), cols, row + first_cut, lower);
}

/// The same for every matrix of `x`, with any strides.
template <std::size_t Bytes>
WEFT_NOINLINE void keep_triangle(const Array& out, const Array& x, bool lower, Index diagonal) {
  using U = simd::UnsignedOfSize<Bytes>;
  if (out.count() == 0) return;
  const Dims batch = out.shape().part(0, out.rank() - 2);
  const Index rows = out.shape().back(1);
  with_runs<U>(out, x, out.rank() - 1, [&](const Array& to, const Array& from) {
    parallel_for(batch.product() * rows, copy_cycles(out), [&](Index begin, Index end) {
      for_each_row_group(begin, end, rows, [&](Index matrix, Index first_row, Index end_row) {
        cut_rows<U>({to.as<U>() + offset_at(to, batch, 2, matrix), to.strides().back(1), 1},
                    {from.as<const U>() + offset_at(from, batch, 2, matrix), from.strides().back(1), 1}, first_row,
                    end_row, out.shape().back(), lower, diagonal);
      });
    });
  });
}

}  // namespace weft::detail::inline WEFT_ISA
