#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "weft/kernels/dot_operands.hpp"
#include "weft/kernels/gemm.hpp"

// The register tile and its blocks for products on the dot-product instructions. The tile is that of floats with a word
// in place of each element.
//
// Zero points stay out of the inner loop, since over a depth of K
//   sum (a - za) (w - zw) = sum a w - za sum w - zw (sum a - K za).
// The terms wrap, which leaves every result right that fits int32.

namespace weft::detail::inline WEFT_ISA {

template <class Dot>
struct DotTile {
  using Left = typename LeftSide<Dot>::Stored;
  using Sum = typename Dot::Sum;

  /// A left row is `segment_count` runs of `words` words, at `segments[i]` elements from its pointer.
  const Left* const* rows;
  const Index* segments;
  Index segment_count;
  Index words;

  const Word* panel;
  std::uintptr_t prefetch, prefetch_step;  ///< as in TileJob

  /// What joins the sums, with rows `addend_step` apart: the zero points' terms, or the earlier sums of floats, if any.
  const Sum* addend;
  Index addend_step;

  template <Index Rows, Index Vectors>
  static void multiply(const DotTile& tile, const Finish<Sum>& finish, Index row, Index col) {
    constexpr Index n = simd::lanes<Word>;
    simd::Pack<Sum> sums[Rows][Vectors];
    const Left* left[Rows];
    WEFT_UNROLL
    for (Index r = 0; r < Rows; ++r) {
      left[r] = tile.rows[r];
      WEFT_UNROLL
      for (Index v = 0; v < Vectors; ++v) {
        sums[r][v] = std::integral<Sum> ? simd::load(tile.addend + r * tile.addend_step + v * n) : simd::Pack<Sum>{};
      }
    }
    const Word* panel = tile.panel;
    std::uintptr_t prefetch = tile.prefetch;
    const std::uintptr_t prefetch_step = tile.prefetch_step;
    Index segment = 0;
    do {
      Index k = tile.segments[segment];
      const Index end = k + tile.words * Dot::per_word;
      do {
        simd::Pack<Word> right[Vectors];
        WEFT_UNROLL
        for (Index v = 0; v < Vectors; ++v) right[v] = simd::barrier(simd::load(panel + v * n));
        simd::prefetch(prefetch);
        WEFT_UNROLL
        for (Index r = 0; r < Rows; ++r) {
          Word word;
          __builtin_memcpy(&word, left[r] + k, sizeof(Word));
          const auto value = simd::splat(word);
          WEFT_UNROLL
          for (Index v = 0; v < Vectors; ++v) sums[r][v] = simd::add_dots<Dot>(sums[r][v], value, right[v]);
        }
        panel += Vectors * n;
        prefetch += prefetch_step;
        k += Dot::per_word;
      } while (k != end);
    } while (++segment != tile.segment_count);
    if (!std::integral<Sum> && tile.addend != nullptr) Finish<Sum>::add_block(sums, tile.addend, tile.addend_step);
    finish.store(row, col, sums);
  }

  template <std::size_t... Size>
  static constexpr auto of_each_size(std::index_sequence<Size...> /*sizes*/) {
    return std::array{multiply<Size / tile_vectors + 1, Size % tile_vectors + 1>...};
  }

  /// For any size up to the largest.
  WEFT_INLINE void multiply_any(const Finish<Sum>& finish, Index row, Index col, Index height, Index cols) const {
    constexpr Index n = simd::lanes<Word>;
    static constexpr auto kernels = of_each_size(std::make_index_sequence<tile_rows * tile_vectors>{});
    const auto kernel = kernels[static_cast<std::size_t>((height - 1) * tile_vectors + (cols - 1) / n)];
    if (cols % n == 0) return kernel(*this, finish, row, col);
    alignas(cache_line) Sum block[tile_rows * panel_cols<Word>];
    kernel(*this, Finish<Sum>::storing(block, panel_cols<Word>), 0, 0);
    finish.store_block(row, col, block, panel_cols<Word>, height, cols);
  }
};

/// The columns in a block of the right matrix. Its depth is never cut, so no partial sums pass through memory.
template <class Dot>
Index dot_block_cols(const WordPanels<Dot>& layout) {
  const Index fitting = lesser(right_block_bytes / 2 / (layout.words() * Index{sizeof(Word)}), 512);
  return even_block(layout.cols, greater(1, fitting / panel_cols<Word>) * panel_cols<Word>, panel_cols<Word>);
}

/// Multiplies blocks for one thread.
template <class Dot>
class DotMultiplier {
 public:
  using Tile = DotTile<Dot>;
  using Left = typename Tile::Left;
  using Sum = typename Dot::Sum;

  /// `segments` has the offsets of a left row's segments.
  DotMultiplier(Scratch& scratch, const WordPanels<Dot>& layout, const Index* segments, ZeroPoints zeros,
                const Output<Sum>& output)
      : layout_(layout),
        segments_(segments),
        zeros_(zeros),
        block_cols_(dot_block_cols(layout)),
        strip_rows_(greater(2, lesser(16, staged_elements / (block_cols_ * tile_rows))) * tile_rows),
        writer_(scratch, output, strip_rows_ * block_cols_),
        column_terms_(scratch.take<Sum>(block_cols_)),
        tile_terms_(scratch.take<Sum>(tile_rows * width)) {}

  /// Multiplies `rows` left rows by the block of `panels` that starts at `col`, into the output at (out_row, out_col).
  WEFT_NOINLINE void multiply(const Left* const* left, Index rows, const Word* panels, Index col, Index out_row,
                              Index out_col) {
    const Index cols = lesser(block_cols_, layout_.cols - col);
    const Word* block = panels + layout_.offset(col);
    if constexpr (is_integral) find_column_terms(block, cols);
    // Weights come from memory. Meanwhile the tiles, if there are several, fetch the next block between them.
    Tile tile = {left, segments_, layout_.segment_count, layout_.segment_words(), block, 0, 0, nullptr, 0};
    tile.prefetch = reinterpret_cast<std::uintptr_t>(block);
    if (col + cols < layout_.cols && rows > tile_rows) {
      tile.prefetch = reinterpret_cast<std::uintptr_t>(block + layout_.offset(cols));
      tile.prefetch_step = static_cast<std::uintptr_t>(
          lesser(ceil_div(width * Index{sizeof(Word)}, ceil_div(rows, tile_rows)), cache_line));
    }
    const Index strip = even_block(rows, strip_rows_, tile_rows);
    for (Index row = 0; row < rows; row += strip) {
      const Index height = lesser(strip, rows - row);
      sweep(tile, left + row, height, block, cols, out_col, writer_.open({out_row + row, height, out_col, cols}));
      writer_.close();
    }
  }

 private:
  static constexpr bool is_integral = std::integral<Sum>;
  static constexpr Index n = simd::lanes<Word>;
  static constexpr Index width = panel_cols<Word>;
  /// A strip of this many sums stays in L1 until its epilogue has run.
  static constexpr Index staged_elements = 6144;

  void sweep(Tile& tile, const Left* const* left, Index rows, const Word* block, Index cols, Index out_col,
             const Finish<Sum>& finish) {
    const Index words = layout_.words();
    for (Index row = 0, height = 0; row < rows; row += height) {
      height = next_tile_rows(rows - row);
      tile.rows = left + row;
      if constexpr (is_integral) {
        for (Index r = 0; zeros_.right != nullptr && r < height; ++r) row_terms_[r] = centred_sum(tile.rows[r]);
      }
      for (Index col = 0; col < cols; col += width) {
        const Index filled = lesser(width, cols - col);
        tile.panel = block + col * (words + 1);
        if constexpr (is_integral) {
          tile.addend = column_terms_ + col;
          if (zeros_.right != nullptr) add_row_terms(tile, zeros_.right + out_col + col, height, filled);
          tile.multiply_any(finish, row, col, height, filled);
        } else {
          multiply_in_runs(tile, finish, row, col, height, filled);
        }
        tile.prefetch += static_cast<std::uintptr_t>(words) * tile.prefetch_step;
      }
    }
  }

  void find_column_terms(const Word* block, Index cols) {
    for (Index col = 0; col < cols; col += n) {
      const Index first = col & -width;
      const Word* sums = block + layout_.offset(first) + layout_.words() * panel_width<Word>(first, cols);
      simd::store(column_terms_ + col,
                  simd::bits_as<Sum>(simd::load(sums + (col - first))) * simd::splat(-zeros_.left));
    }
  }

  /// The sum of a left row less its zero point.
  Sum centred_sum(const Left* row) const {
    simd::Pack<Sum> sums{};
    for (Index segment = 0; segment < layout_.segment_count; ++segment) {
      const Left* from = row + segments_[segment];
      simd::for_each_vector<simd::lanes<Left>>(layout_.segment_length, [&](Index at, auto count) WEFT_INLINE_LAMBDA {
        sums = simd::add_elements<Dot>(sums, simd::load<Left>(from + at, count));
      });
    }
    return static_cast<Sum>(simd::sum_lanes(sums) - layout_.segment_count * layout_.segment_length * zeros_.left);
  }

  void add_row_terms(Tile& tile, const Sum* right_zeros, Index height, Index cols) {
    for (Index col = 0; col < cols; col += n) {
      const auto column_terms = simd::load(tile.addend + col);
      const auto zeros = simd::load(right_zeros + col);
      for (Index r = 0; r < height; ++r) {
        simd::store(tile_terms_ + r * width + col, column_terms - zeros * simd::splat(row_terms_[r]));
      }
    }
    tile.addend = tile_terms_;
    tile.addend_step = width;
  }

  /// Floats start afresh in each run of their one segment, which bounds the rounding error.
  void multiply_in_runs(Tile tile, const Finish<Sum>& finish, Index row, Index col, Index height, Index cols) {
    constexpr Index run = depth_limit<Sum> / Dot::per_word;
    const Index padded = padded_cols<Word>(cols);
    Index start = 0;
    Index words_left = tile.words;
    tile.segments = &start;
    for (; words_left > run; words_left -= run, start += run * Dot::per_word) {
      tile.words = run;
      tile.multiply_any(Finish<Sum>::storing(tile_terms_, width), 0, 0, height, padded);
      tile.addend = tile_terms_;
      tile.addend_step = width;
      tile.panel += run * padded;
      tile.prefetch += run * tile.prefetch_step;
    }
    tile.words = words_left;
    tile.multiply_any(finish, row, col, height, cols);
  }

  const WordPanels<Dot>& layout_;
  const Index* segments_;
  ZeroPoints zeros_;
  Index block_cols_, strip_rows_;
  typename Output<Sum>::Writer writer_;
  Sum* column_terms_;
  Sum* tile_terms_;
  Sum row_terms_[tile_rows] = {};
};

}  // namespace weft::detail::inline WEFT_ISA
