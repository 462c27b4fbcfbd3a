#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "weft/kernels/output.hpp"
#include "weft/simd/memory.hpp"
#include "weft/simd/native.hpp"

// The register tile under every matmul and convolution: a few rows of the left matrix, read where they lie, times one
// panel of the right matrix.

namespace weft::detail::inline WEFT_ISA {

/// 6 rows by 4 vectors take 24 of 32 registers, 6 by 2 take 12 of 16; the rest hold a panel row and one left value.
inline constexpr Index tile_rows = 6;
inline constexpr Index tile_vectors = simd::register_count / 8;

template <class T>
inline constexpr Index panel_cols = tile_vectors* simd::lanes<T>;

template <class T>
struct TileJob {
  /// A left row is `segment_count` runs of `segment_length` elements, at `shift + segments[i]` from its pointer.
  /// A matrix has one run; in a convolution the runs are the taps.
  const T* const* rows;
  const Index* segments;
  Index segment_count;
  Index segment_length;
  Index shift;

  const T* panel;
  Index panel_step;

  /// Memory to fetch meanwhile, `prefetch_step` bytes for each panel row.
  std::uintptr_t prefetch;
  std::uintptr_t prefetch_step;

  /// Sums from earlier depth blocks, `earlier_step` apart, or null.
  const T* earlier;
  Index earlier_step;
};

/// The most that a tile prefetches for each panel row. Each line takes a load slot from the arithmetic.
inline constexpr std::uintptr_t prefetch_lines = tile_vectors * simd::vector_bytes > 2 * cache_line ? 2 : 1;

template <class T, Index Rows, Index Vectors>
void multiply_tile(const TileJob<T>& job, const Finish<T>& finish, Index row, Index col) {
  constexpr Index n = simd::lanes<T>;
  simd::Pack<T> sums[Rows][Vectors];
  const T* left[Rows];
  WEFT_UNROLL
  for (Index r = 0; r < Rows; ++r) {
    left[r] = job.rows[r];
    WEFT_UNROLL
    for (Index v = 0; v < Vectors; ++v) sums[r][v] = simd::Pack<T>{};
  }
  const T* panel = job.panel;
  const Index panel_step = job.panel_step;
  std::uintptr_t prefetch = job.prefetch;
  const std::uintptr_t prefetch_step = job.prefetch_step;
  Index segment = 0;
  do {
    Index k = job.shift + job.segments[segment];
    const Index end = k + job.segment_length;
    do {
      simd::Pack<T> right[Vectors];
      WEFT_UNROLL
      for (Index v = 0; v < Vectors; ++v) right[v] = simd::barrier(simd::load(panel + v * n));  // or g++ reloads it
      simd::prefetch(prefetch);
      if constexpr (prefetch_lines > 1 && Vectors > 2) simd::prefetch(prefetch + cache_line);
      WEFT_UNROLL
      for (Index r = 0; r < Rows; ++r) {
        const auto value = simd::splat(left[r][k]);
        WEFT_UNROLL
        for (Index v = 0; v < Vectors; ++v) sums[r][v] = simd::mul_add(value, right[v], sums[r][v]);
      }
      panel += panel_step;
      prefetch += prefetch_step;
    } while (++k != end);
  } while (++segment != job.segment_count);
  if (job.earlier != nullptr) Finish<T>::add_block(sums, job.earlier, job.earlier_step);
  finish.store(row, col, sums);
}

template <class T>
using TileKernel = void (*)(const TileJob<T>&, const Finish<T>&, Index row, Index col);

template <class T, std::size_t... Size>
constexpr auto tile_kernels(std::index_sequence<Size...> /*sizes*/) {
  return std::array<TileKernel<T>, sizeof...(Size)>{
      multiply_tile<T, Size / tile_vectors + 1, Size % tile_vectors + 1>...};
}

/// Multiplies a tile of any size up to the largest. The panel must be readable up to whole vectors.
template <class T>
WEFT_INLINE void multiply_any_tile(const TileJob<T>& job, const Finish<T>& finish, Index row, Index col, Index rows,
                                   Index cols) {
  constexpr Index n = simd::lanes<T>;
  static constexpr auto kernels = tile_kernels<T>(std::make_index_sequence<tile_rows * tile_vectors>{});
  const TileKernel<T> kernel = kernels[static_cast<std::size_t>((rows - 1) * tile_vectors + (cols - 1) / n)];
  if (cols % n == 0) return kernel(job, finish, row, col);
  alignas(cache_line) T block[tile_rows * panel_cols<T>];
  kernel(job, Finish<T>::storing(block, panel_cols<T>), 0, 0);
  finish.store_block(row, col, block, panel_cols<T>, rows, cols);
}

/// The height of the next tile. The last two share what is left, because a very low tile is bound by its loads.
constexpr Index next_tile_rows(Index rows_left) {
  if (rows_left <= tile_rows) return rows_left;
  return rows_left < 2 * tile_rows ? (rows_left + 1) / 2 : tile_rows;
}

/// The step at which `tiles` tiles between them prefetch a panel whose rows have `row_bytes`.
constexpr std::uintptr_t prefetch_step_for(Index row_bytes, Index tiles) {
  return static_cast<std::uintptr_t>(lesser(ceil_div(row_bytes, tiles), prefetch_lines * cache_line));
}

}  // namespace weft::detail::inline WEFT_ISA
