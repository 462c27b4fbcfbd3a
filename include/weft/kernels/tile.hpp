#pragma once

#include <array>
#include <concepts>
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

/// A tile of one vector is taller, since it takes 8 sums to cover the latency of two multiply-adds a cycle.
inline constexpr Index narrow_tile_rows = 8;

template <class T>
inline constexpr Index panel_cols = tile_vectors* simd::lanes<T>;

/// Without masks, a part of a vector takes too much code to load or store in every tile.
inline constexpr bool masks_tails = simd::vector_bytes == 64;

/// Whether tiles read nothing past the last of `cols` columns. Only the narrowest masks its loads, which costs others
/// 4%.
template <class T>
constexpr bool reads_exactly(Index cols) {
  return cols % simd::lanes<T> == 0 || (masks_tails && cols % panel_cols<T> < simd::lanes<T>);
}

template <Index Vectors, class T>
WEFT_INLINE simd::Pack<T> load_from_panel(const T* from, Index last_lanes) {
  return masks_tails && Vectors == 1 ? simd::load<T>(from, last_lanes) : simd::load(from);
}

/// What a tile multiplies and adds. For a number type these are single numbers; the dot-product instructions take a
/// word of several.
template <class T>
struct Terms {
  using Left = T;
  using Right = T;
  using Sum = T;

  WEFT_INLINE static simd::Pack<T> add(simd::Pack<T> sums, simd::Pack<T> left, simd::Pack<T> right) {
    return simd::mul_add(left, right, sums);
  }
};

/// Asks for the size of the partial sums, which rounding errors follow. It needs a job of floats that prefetches.
struct SumWatch {
  simd::Pack<float>* energies = nullptr;  ///< for each row. The squares of its sums are added, times `weight`.
  float weight = 0;
  Index most_steps = 0;  ///< between two looks
};

template <class T>
struct TileJob {
  /// A left row is `segment_count` runs of `segment_length` elements, at `shift + segments[i]` from its pointer.
  /// A matrix has one run; in a convolution the runs are the taps.
  const typename Terms<T>::Left* const* rows;
  const Index* segments;
  Index segment_count;
  Index segment_length;
  Index shift;

  const typename Terms<T>::Right* panel;
  Index panel_step;

  /// Memory to fetch meanwhile, `prefetch_step` bytes for each panel row. Each tile goes on where the one above ended.
  std::uintptr_t prefetch;
  std::uintptr_t prefetch_step;

  /// Sums from earlier depth blocks, `earlier_step` apart, or null.
  const typename Terms<T>::Sum* earlier;
  Index earlier_step;

  /// From each panel to the next, and from what is fetched for one to that for the next.
  Index panel_pitch = 0;

  const SumWatch* watch = nullptr;
};

/// The job for left rows that are one run each, with nothing to fetch or to add.
template <class T>
WEFT_INLINE TileJob<T> plain_job(const T* const* rows, Index depth, const T* panel, Index panel_step,
                                 Index panel_pitch = 0) {
  static constexpr Index start = 0;
  return {rows, &start, 1, depth, 0, panel, panel_step, 0, 0, nullptr, 0, panel_pitch};
}

/// Tiles of one size, row by row. The loop over them keeps its state here, in memory: the tile needs most registers,
/// and what g++ then parks in vector registers reaches the loads late.
template <class T>
class TileWalk {
 public:
  using Left = typename Terms<T>::Left;
  using Right = typename Terms<T>::Right;
  using Sum = typename Terms<T>::Sum;

  TileWalk(const TileJob<T>& job, const Finish<Sum>& finish, Index row, Index col)
      : job_(job), finish_(&finish), first_row_(row), first_col_(col), prefetch_(job.prefetch) {}

  /// The next `count` rows of tiles. They are `cols` wide: whole panels, or part of one.
  WEFT_INLINE void advance(Index count, Index height, Index cols) {
    static constexpr auto kernels =
        of_each_size(std::make_index_sequence<tile_rows*(tile_vectors - 1) + narrow_tile_rows>{});
    const Index vectors = lesser(ceil_div(cols, n), tile_vectors);
    const auto kernel = kernels[static_cast<std::size_t>((tile_vectors - vectors) * tile_rows + height - 1)];
    cols_ = cols;
    last_lanes_ = (cols - 1) % n + 1;
    if (masks_tails || last_lanes_ == n) {
      end_row_ = row_ + count * height;
      return kernel(*this);
    }
    for (; count > 0; --count) advance_by_way_of_block(kernel, height);
  }

 private:
  using Kernel = void (*)(TileWalk&);
  static constexpr Index n = simd::lanes<Sum>;
  static constexpr Index per_step = sizeof(Right) / sizeof(Left);  // NOLINT(bugprone-sizeof-expression)
  /// The steps between two rounds of prefetching: enough to hide the round, and few enough that its lines do not queue.
  static constexpr Index stretch = 16;

  /// From the widest to the narrowest, each from one row up.
  template <std::size_t... Size>
  static constexpr auto of_each_size(std::index_sequence<Size...> /*sizes*/) {
    constexpr auto narrowing = [](Index size) { return lesser(size / tile_rows, tile_vectors - 1); };
    return std::array<Kernel, sizeof...(Size)>{
        multiply<Size - narrowing(Size) * tile_rows + 1, tile_vectors - narrowing(Size)>...};
  }

  /// Ends the life of every copy of the state in a register.
  WEFT_INLINE static void reload_state() { asm volatile("" ::: "memory"); }

  template <Index Rows, Index Vectors>
  static void multiply(TileWalk& walk) {
    do {
      walk.col_ = 0;
      walk.panel_offset_ = 0;
      do {
        simd::Pack<Sum> sums[Rows][Vectors];
        WEFT_UNROLL
        for (Index at = 0; at < Rows * Vectors; ++at) sums[at / Vectors][at % Vectors] = simd::Pack<Sum>{};
        // Floats start afresh in each depth block, which bounds the rounding error.
        if constexpr (std::integral<Sum>) walk.add_earlier(sums);
        walk.add_products(sums);
        if constexpr (!std::integral<Sum>) walk.add_earlier(sums);
        if constexpr (masks_tails) {
          walk.finish_->store(walk.first_row_ + walk.row_, walk.first_col_ + walk.col_, sums, walk.last_lanes_);
        } else {
          walk.finish_->store(walk.first_row_ + walk.row_, walk.first_col_ + walk.col_, sums);
        }
        walk.panel_offset_ += walk.job_.panel_pitch;
      } while (Vectors == tile_vectors && (walk.col_ += Vectors * n) < walk.cols_);
      const TileJob<T>& job = walk.job_;
      walk.prefetch_ +=
          job.prefetch_step * static_cast<std::uintptr_t>(job.segment_count * job.segment_length / per_step);
    } while ((walk.row_ += Rows) != walk.end_row_);
  }

  template <std::size_t Rows, std::size_t Vectors>
  WEFT_INLINE void add_earlier(simd::Pack<Sum> (&sums)[Rows][Vectors]) const {
    if (job_.earlier == nullptr) return;
    Finish<Sum>::add_block(sums, job_.earlier + row_ * job_.earlier_step + col_, job_.earlier_step);
  }

  template <std::size_t Rows, std::size_t Vectors>
  WEFT_INLINE void add_products(simd::Pack<Sum> (&sums)[Rows][Vectors]) {
    const Left* left[Rows];
    WEFT_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) left[r] = (job_.rows + row_)[r];
    const Right* panel = job_.panel + panel_offset_;
    fetching_ = prefetch_ + static_cast<std::uintptr_t>(panel_offset_) * sizeof(Right);
    segment_ = 0;
    unwatched_ = 0;
    do {
      Index k = job_.shift + job_.segments[segment_];
      segment_end_ = k + job_.segment_length;
      do {
        Index end = segment_end_;
        if (job_.prefetch_step != 0) {
          if (end - k >= 2 * stretch * per_step) end = k + stretch * per_step;
          fetch((end - k) / per_step);
          if constexpr (std::same_as<T, float>) {
            if (job_.watch != nullptr) watch(sums, end - k);
          }
        }
        const Index panel_step = job_.panel_step;
        do {
          simd::Pack<Right> right[Vectors];
          WEFT_UNROLL
          for (std::size_t v = 0; v < Vectors; ++v) {
            // Without the barrier g++ reloads it.
            right[v] = simd::barrier(load_from_panel<Vectors>(panel + v * n, last_lanes_));
          }
          WEFT_UNROLL
          for (std::size_t r = 0; r < Rows; ++r) {
            Right value;
            __builtin_memcpy(&value, left[r] + k, sizeof(Right));
            const auto values = simd::splat(value);
            WEFT_UNROLL
            for (std::size_t v = 0; v < Vectors; ++v) sums[r][v] = Terms<T>::add(sums[r][v], values, right[v]);
          }
          panel += panel_step;
        } while ((k += per_step) != end);
        reload_state();
      } while (k != segment_end_);
    } while (++segment_ != job_.segment_count);
  }

  /// Before `steps` more.
  template <std::size_t Rows, std::size_t Vectors>
  WEFT_INLINE void watch(const simd::Pack<float> (&sums)[Rows][Vectors], Index steps) {
    if ((unwatched_ += steps) <= job_.watch->most_steps) return;
    unwatched_ = steps;
    simd::Pack<float>* energies = job_.watch->energies + row_;
    const auto weight = simd::splat(job_.watch->weight);
    WEFT_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) {
      auto energy = sums[r][0] * sums[r][0];
      WEFT_UNROLL
      for (std::size_t v = 1; v < Vectors; ++v) energy = simd::mul_add(sums[r][v], sums[r][v], energy);
      energies[r] = simd::mul_add(energy, weight, energies[r]);
    }
  }

  WEFT_INLINE void fetch(Index steps) {
    const std::uintptr_t bytes = job_.prefetch_step * static_cast<std::uintptr_t>(steps);
    for (std::uintptr_t at = 0; at < bytes; at += cache_line) simd::prefetch<1>(fetching_ + at);
    fetching_ += bytes;
  }

  WEFT_NOINLINE void advance_by_way_of_block(Kernel kernel, Index height) {
    alignas(cache_line) Sum block[narrow_tile_rows * panel_cols<Sum>];
    const auto whole = Finish<Sum>::storing(block, panel_cols<Sum>);
    const Finish<Sum>* finish = std::exchange(finish_, &whole);
    const Index first_row = std::exchange(first_row_, -row_);
    const Index first_col = std::exchange(first_col_, 0);
    end_row_ = row_ + height;
    kernel(*this);
    finish->store_block(first_row + row_ - height, first_col, block, panel_cols<Sum>, height, cols_);
    finish_ = finish;
    first_row_ = first_row;
    first_col_ = first_col;
  }

  const TileJob<T>& job_;
  const Finish<Sum>* finish_;
  Index first_row_, first_col_;
  std::uintptr_t prefetch_;  ///< for this row of tiles
  Index row_ = 0, end_row_ = 0;
  Index col_ = 0, cols_ = 0, last_lanes_ = 0;
  Index panel_offset_ = 0;
  Index segment_ = 0, segment_end_ = 0, unwatched_ = 0;
  std::uintptr_t fetching_ = 0;
};

/// The number of tiles, one above another, that `rows` take in a panel of `cols`.
template <class Sum>
constexpr Index tiles_down(Index rows, Index cols) {
  return cols <= simd::lanes<Sum> ? ceil_div(rows, narrow_tile_rows) : ceil_div(rows, tile_rows);
}

/// Multiplies any number of rows by whole panels, or by part of one, which unless `reads_exactly` must be readable up
/// to whole vectors. The results go to `finish` from (row, col) on.
template <class T>
WEFT_NOINLINE void multiply_tiles(const TileJob<T>& job, const Finish<typename Terms<T>::Sum>& finish, Index row,
                                  Index col, Index rows, Index cols) {
  using Sum = typename Terms<T>::Sum;
  // Heights differ by one at most, because a very low tile is bound by its loads.
  const Index tiles = tiles_down<Sum>(rows, cols);
  Index height = cols <= simd::lanes<Sum> ? narrow_tile_rows : tile_rows;
  while ((height - 1) * tiles >= rows) --height;
  const Index lower = height * tiles - rows;
  TileWalk<T> walk(job, finish, row, col);
  walk.advance(tiles - lower, height, cols);
  if (lower > 0) walk.advance(lower, height - 1, cols);
}

/// Calls `body(col, cols)` for the whole panels in `cols` columns, and then for the narrower last one.
template <class T, class Body>
WEFT_INLINE void for_each_part(Index cols, Body body) {
  for (Index col = 0, part = 0; col < cols; col += part) {
    part = cols - col < panel_cols<T> ? cols - col : cols - cols % panel_cols<T>;
    body(col, part);
  }
}

/// The step at which `tiles` tiles between them prefetch a panel whose rows have `row_bytes`.
constexpr std::uintptr_t prefetch_step_for(Index row_bytes, Index tiles) {
  return static_cast<std::uintptr_t>(ceil_div(row_bytes, tiles));
}

}  // namespace weft::detail::inline WEFT_ISA
