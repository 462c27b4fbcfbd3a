#pragma once

#include <cstddef>
#include <span>

#include "weft/core/parallel.hpp"
#include "weft/kernels/runs.hpp"
#include "weft/kernels/slab.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Up to this many columns of one element each are joined in registers.
inline constexpr Index most_interleaved = 4;

/// Takes one element from each part in turn. There are at least N rows.
template <Index Ways, Index N, class U>
void interleave_parts(U* to, const Array* parts, Index first_row, Index rows) {
  const U* from[Ways];
  for (Index way = 0; way < Ways; ++way) from[way] = parts[way].as<const U>() + first_row;
  for_each_overlapping<N>(rows, [&](Index row) WEFT_INLINE_LAMBDA {
    simd::Pack<U, N> ways[Ways];
    WEFT_UNROLL
    for (Index way = 0; way < Ways; ++way) ways[way] = simd::load<U, N>(from[way] + row);
    simd::store_interleaved(to + (first_row + row) * Ways, ways);
  });
}

/// For dense arrays, which are matrices of `rows` rows that lie side by side in `out`.
template <class U>
void concat_rows(const Array& out, std::span<const Array> parts, std::size_t axis, Index rows) {
  constexpr Index n = lesser(simd::lanes<U>, 16);
  const Index unit = out.shape().part(axis + 1, out.rank()).product();
  const Index width = out.shape()[axis] * unit;
  bool single_columns = width >= 2 && width <= most_interleaved;
  for (const Array& part : parts) single_columns &= part.shape()[axis] * unit == 1;
  // All parts of a block are written while its lines are still cached.
  const Index block = greater(1, 65536 / (width * Index{sizeof(U)}));
  parallel_for(rows, copy_cycles(out), [&](Index begin, Index end) {
    if (single_columns && end - begin >= n) {
      const auto interleave =
          width == 2 ? interleave_parts<2, n, U> : (width == 3 ? interleave_parts<3, n, U> : interleave_parts<4, n, U>);
      return interleave(out.as<U>(), parts.data(), begin, end - begin);
    }
    for (Index row = begin; row < end; row += block) {
      U* to = out.as<U>() + row * width;
      for (const Array& part : parts) {
        const Index cols = part.shape()[axis] * unit;
        const U* from = part.as<const U>() + row * cols;
        for (Index line = 0; line < lesser(block, end - row); ++line)
          copy_run<true>(to + line * width, from + line * cols, cols);
        to += cols;
      }
    }
  });
}

/// Writes `parts` one after another along `axis`.
template <std::size_t Bytes>
WEFT_NOINLINE void concat_arrays(const Array& out, std::span<const Array> parts, std::size_t axis) {
  using U = simd::UnsignedOfSize<Bytes>;
  if (out.count() == 0) return;
  bool dense = out.layout.is_contiguous();
  for (const Array& part : parts) dense &= part.layout.is_contiguous();
  const Index rows = out.shape().part(0, axis).product();
  if (dense && rows >= threads_for(copy_cycles(out))) return concat_rows<U>(out, parts, axis, rows);
  Index first = 0;
  for (const Array& part : parts) {
    copy<U>(narrow(out, axis, first, part.shape()[axis]), part);
    first += part.shape()[axis];
  }
}

}  // namespace weft::detail::inline WEFT_ISA
