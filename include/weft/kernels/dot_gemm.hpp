#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

#include "weft/kernels/dot_operands.hpp"
#include "weft/kernels/gemm.hpp"

// Blocks for products on the dot-product instructions. The tile is that of floats with a word in place of each element.
//
// Zero points stay out of the inner loop, since over a depth of K
//   sum (a - za) (w - zw) = sum a w - za sum w - zw (sum a - K za).
// The terms wrap, which leaves every result right that fits int32.

namespace weft::detail::inline WEFT_ISA {

template <class L, class R, class S>
struct Terms<simd::Dot<L, R, S>> {
  using Left = simd::Stored<L>;
  using Right = Word;
  using Sum = S;

  WEFT_INLINE static simd::Pack<S> add(simd::Pack<S> sums, simd::Pack<Word> left, simd::Pack<Word> right) {
    return simd::add_dots<simd::Dot<L, R, S>>(sums, left, right);
  }
};

/// The columns in a block of the right matrix. Its depth is never cut, so no partial sums pass through memory.
/// Beyond 128 columns a staged strip has too few rows to pay for loading the scales of each column.
template <class Dot>
Index dot_block_cols(const WordPanels<Dot>& layout) {
  const Index fitting = lesser(right_block_bytes / (layout.words() * Index{sizeof(Word)}), 128);
  return even_block(layout.cols, greater(1, fitting / panel_cols<Word>) * panel_cols<Word>, panel_cols<Word>);
}

/// Multiplies blocks for one thread.
template <class Dot>
class DotMultiplier {
 public:
  using Left = typename Terms<Dot>::Left;
  using Sum = typename Dot::Sum;

  /// `segments` has the offsets of a left row's segments.
  DotMultiplier(Scratch& scratch, const WordPanels<Dot>& layout, const Index* segments, ZeroPoints zeros,
                const Output<Sum>& output)
      : layout_(layout),
        segments_(segments),
        zeros_(zeros),
        block_cols_(dot_block_cols(layout)),
        strip_rows_(greater(2, staged_elements / (block_cols_ * tile_rows)) * tile_rows),
        writer_(scratch, output, strip_rows_ * block_cols_),
        column_terms_(scratch.take<Sum>(block_cols_)),
        strip_terms_(is_integral && zeros.right == nullptr ? nullptr : scratch.take<Sum>(strip_rows_ * block_cols_)) {}

  /// Multiplies `rows` left rows by the block of `panels` that starts at `col`, into the output at (out_row, out_col).
  /// `is_last` is as in BlockMultiplier.
  WEFT_NOINLINE void multiply(const Left* const* left, Index rows, const Word* panels, Index col, Index out_row,
                              Index out_col, bool is_last) {
    const Index cols = lesser(block_cols_, layout_.cols - col);
    const Word* block = panels + layout_.offset(col);
    if constexpr (is_integral) find_column_terms(block, cols);
    // Weights come from memory. Meanwhile the tiles, if there are several, fetch the next block between them.
    std::uintptr_t next = foresight_.after(block, is_last);
    if (!is_last && col + cols < layout_.cols) next = reinterpret_cast<std::uintptr_t>(block + layout_.offset(cols));
    const Index strip = even_block(rows, strip_rows_, tile_rows);
    for (Index row = 0; row < rows; row += strip) {
      const Index height = lesser(strip, rows - row);
      if constexpr (is_integral) {
        if (zeros_.right != nullptr) find_strip_terms(left + row, height, zeros_.right + out_col, cols);
      }
      const Finish<Sum> finish = writer_.open({out_row + row, height, out_col, cols});
      for_each_part<Word>(cols, [&](Index first, Index part) WEFT_INLINE_LAMBDA {
        TileJob<Dot> job = {left + row,
                            segments_,
                            layout_.segment_count,
                            layout_.segment_words() * Dot::per_word,
                            0,
                            block + layout_.offset(first),
                            panel_width<Word>(first, cols),
                            0,
                            0,
                            nullptr,
                            block_cols_,
                            layout_.offset(width)};
        if (next != 0 && rows > tile_rows) {
          job.prefetch_step = prefetch_step_for(job.panel_step * Index{sizeof(Word)}, tiles_down<Sum>(rows, part));
          job.prefetch = next + static_cast<std::uintptr_t>(layout_.offset(first)) * sizeof(Word) +
                         job.prefetch_step * static_cast<std::uintptr_t>(tiles_down<Sum>(row, part) * layout_.words());
        }
        multiply_part(job, finish, first, height, part);
      });
      writer_.close();
    }
  }

 private:
  static constexpr bool is_integral = std::integral<Sum>;
  static constexpr Index n = simd::lanes<Word>;
  static constexpr Index width = panel_cols<Word>;
  /// A strip of this many sums stays in L1 until its epilogue has run.
  static constexpr Index staged_elements = 6144;

  void multiply_part(TileJob<Dot>& job, const Finish<Sum>& finish, Index col, Index rows, Index cols) {
    if constexpr (is_integral) {
      job.earlier = (strip_terms_ != nullptr ? strip_terms_ : column_terms_) + col;
      if (strip_terms_ == nullptr) job.earlier_step = 0;
    } else {
      // Floats have one segment, which is cut into depth blocks.
      constexpr Index run = depth_limit<Sum>;
      const Index length = job.segment_length;
      job.segment_length = run;
      for (; length - job.shift > run; job.shift += run) {
        multiply_tiles(job, Finish<Sum>::storing(strip_terms_, block_cols_), 0, 0, rows, padded_cols<Sum>(cols));
        job.earlier = strip_terms_;
        job.panel += run / Dot::per_word * job.panel_step;
        job.prefetch +=
            static_cast<std::uintptr_t>(run / Dot::per_word * tiles_down<Sum>(rows, cols)) * job.prefetch_step;
      }
      job.segment_length = length - job.shift;
    }
    multiply_tiles(job, finish, 0, col, rows, cols);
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

  void find_strip_terms(const Left* const* left, Index rows, const Sum* right_zeros, Index cols) {
    for (Index row = 0; row < rows; ++row) {
      const auto row_term = simd::splat(centred_sum(left[row]));
      Sum* terms = strip_terms_ + row * block_cols_;
      for (Index col = 0; col < cols; col += n) {
        simd::store(terms + col, simd::load(column_terms_ + col) - simd::load(right_zeros + col) * row_term);
      }
    }
  }

  const WordPanels<Dot>& layout_;
  const Index* segments_;
  ZeroPoints zeros_;
  Index block_cols_, strip_rows_;
  typename Output<Sum>::Writer writer_;
  Sum* column_terms_;
  Sum* strip_terms_;  ///< what joins each sum: the terms of both zero points, or the earlier sums of floats
  Foresight foresight_;
};

}  // namespace weft::detail::inline WEFT_ISA
