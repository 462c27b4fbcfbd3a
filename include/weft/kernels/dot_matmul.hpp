#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/kernels/matmul.hpp"
#include "weft/simd/convert.hpp"
#include "weft/simd/dot.hpp"

// Products of bytes or of bfloat16 on the dot-product instructions. Both operands are packed into words, each of which
// holds neighbours along the depth.

namespace weft::detail::inline WEFT_ISA {

/// For a right operand of rank 2.
template <class A, class B>
class DotProduct {
 public:
  using Sum = std::conditional_t<simd::Byte<B>, std::int32_t, float>;

  WEFT_NOINLINE static void run(const Target& target, const Array& left, const Array& b) {
    if (target.out.count() == 0) return;
    const Index depth = b.shape()[0];
    const Index cols = b.shape()[1];
    const Index rows = target.out.count() / cols;
    const Index words = ceil_div(depth, per_word);
    const Sum zero = 0;
    if (depth == 0) return deliver(target, array_of(&zero, {}));

    Scratch scratch;
    const Array a = with_contiguous_rows<A>(scratch, left);
    const Word* panels = packed_form<Word>(scratch, b, "dot", flips, (words + 1) * padded_cols<Word>(cols),
                                           [&](Word* form) { pack_right(form, b); });
    const std::size_t rank = target.out.rank();
    const Output<Sum> output(scratch, target, natural_order(rank - 1), rank - 1);
    const Index fitting = lesser(right_block_bytes / (words * Index{sizeof(Word)}), 1024);
    const Index block_cols = even_block(cols, greater(1, fitting / width) * width, width);
    // A strip's left rows and staged results stay in L1.
    const Index strip_rows =
        greater(2 * tile_rows, lesser(tallest_strip, 8192 / (words + block_cols)) / tile_rows * tile_rows);
    const Index strips = ceil_div(rows, strip_rows);
    const Index left_step = round_up(words, n);
    parallel_for(ceil_div(cols, block_cols) * strips, product_cycles<Word>(rows, cols, words),
                 [&](Index begin, Index end) {
                   Scratch local;
                   Word* packed_left = local.take<Word>(strip_rows * left_step);
                   Sum* earlier = local.take<Sum>(tile_rows * width);
                   typename Output<Sum>::Writer writer(local, output, strip_rows * block_cols);
                   for (Index job = begin; job < end; ++job) {
                     const Index row = job % strips * strip_rows;
                     const Index col = job / strips * block_cols;
                     const typename Output<Sum>::Region region = {row, lesser(strip_rows, rows - row), col,
                                                                  lesser(block_cols, cols - col)};
                     pack_left(packed_left, left_step, a, row, region.rows);
                     sweep({packed_left, left_step, panels + col * (words + 1), words, earlier}, writer.open(region),
                           region.rows, region.cols);
                     writer.close();
                   }
                 });
  }

 private:
  using Word = std::uint32_t;
  using Words = simd::Pack<Word>;
  using Sums = simd::Pack<Sum>;
  static constexpr Index n = simd::lanes<Word>;
  static constexpr Index width = panel_cols<Word>;
  static constexpr Index per_word = sizeof(Word) / sizeof(B);
  static constexpr Index tallest_strip = 12 * tile_rows;

  /// The instruction needs one signed and one unsigned operand. Flipping the top bits of the left bytes shifts them by
  /// 128 into the other type, and a last row in each panel takes that out again.
  static constexpr bool flips = simd::Byte<B> && std::same_as<A, B>;
  static constexpr Word flipped_bits = flips ? 0x80808080 : 0;

  struct Operands {
    const Word* left;
    Index left_step;
    const Word* panel;
    Index words;
    Sum* earlier;  ///< room for one tile's sums
  };

  static void pack_left(Word* to, Index step, const Array& a, Index first, Index count) {
    const A* rows[tallest_strip];
    point_at_rows(rows, a, a.shape().part(0, a.rank() - 1), first, count);
    const Index depth = a.shape().back();
    for (Index row = 0; row < count; ++row) {
      const auto* from = reinterpret_cast<const simd::Stored<A>*>(rows[row]);
      simd::for_each_vector<n * per_word>(depth, [=](Index at, auto lanes) WEFT_INLINE_LAMBDA {
        const Words bits = simd::bits_as<Word>(simd::load<simd::Stored<A>>(from + at, lanes));
        simd::store(to + row * step + at / per_word, Words{bits.raw ^ flipped_bits});
      });
    }
  }

  static void pack_right(Word* form, const Array& right) {
    using Bits = simd::UnsignedOfSize<sizeof(B)>;
    Scratch scratch;
    const Array b = with_contiguous_rows<B>(scratch, right);
    const Grid<const Bits> from = {b.as<const Bits>(), b.strides()[0], 1};
    const Index depth = b.shape()[0];
    const Index cols = b.shape()[1];
    const Index words = ceil_div(depth, per_word);
    Sums* shifts = scratch.take<Sums>(ceil_div(cols, n));
    for (Index col = 0; col < cols; col += n) shifts[col / n] = Sums{};
    const auto place = [=](Index word, Index col) WEFT_INLINE_LAMBDA {
      const Index first = col & -width;
      return form + first * (words + 1) + word * panel_width<Word>(first, cols) + (col - first);
    };
    const auto pack_word = [=](Index word, Index parts) WEFT_INLINE_LAMBDA {
      simd::for_each_vector<n>(cols, [=](Index col, auto lanes) WEFT_INLINE_LAMBDA {
        Words joined{};
        WEFT_UNROLL
        for (Index part = 0; part < per_word; ++part) {
          if (part >= parts) break;
          const auto bits = simd::load<Bits, n>(from.data + (word * per_word + part) * from.row_step + col, lanes);
          joined.raw |= simd::convert_integers<Word>(bits).raw << static_cast<Word>(8 * sizeof(B) * part);
        }
        simd::store(place(word, col), joined);
        if constexpr (flips) shifts[col / n] = simd::add_dots<B>(shifts[col / n], simd::splat(flipped_bits), joined);
      });
    };
    for (Index word = 0; word < depth / per_word; ++word) pack_word(word, per_word);
    if (depth % per_word != 0) pack_word(words - 1, depth % per_word);
    for (Index col = 0; col < cols; col += n)
      simd::store(place(words, col), simd::bits_as<Word>(Sums{} - shifts[col / n]));
  }

  template <Index Rows, Index Vectors>
  static void multiply_tile(const Operands& operands, const Finish<Sum>& finish, Index row, Index col) {
    const Word* left = operands.left;
    const Index left_step = operands.left_step;
    const Word* panel = operands.panel;
    const Index words = operands.words;
    // Floats start afresh in each block of the depth, which bounds the rounding error.
    const Index run = simd::Byte<B> ? words : depth_limit<Sum> / per_word;
    Sum* earlier = operands.earlier;
    const auto* start = reinterpret_cast<const Sum*>(panel + words * Vectors * n);
    for (Index k = 0;;) {
      Sums sums[Rows][Vectors];
      WEFT_UNROLL
      for (Index at = 0; at < Rows * Vectors; ++at) {
        sums[at / Vectors][at % Vectors] = flips ? simd::load(start + at % Vectors * n) : Sums{};
      }
      const Index end = lesser(words, k + run);
      do {
        Words right[Vectors];
        WEFT_UNROLL
        for (Index v = 0; v < Vectors; ++v) right[v] = simd::load(panel + v * n);
        WEFT_UNROLL
        for (Index r = 0; r < Rows; ++r) {
          const Words value = simd::splat(left[r * left_step + k]);
          WEFT_UNROLL
          for (Index v = 0; v < Vectors; ++v) sums[r][v] = simd::add_dots<B>(sums[r][v], value, right[v]);
        }
        panel += Vectors * n;
      } while (++k != end);
      if (k > run) Finish<Sum>::add_block(sums, earlier, Vectors * n);
      if (k == words) return finish.store(row, col, sums);
      WEFT_UNROLL
      for (Index at = 0; at < Rows * Vectors; ++at) simd::store(earlier + at * n, sums[at / Vectors][at % Vectors]);
    }
  }

  template <std::size_t... Size>
  static constexpr auto tiles(std::index_sequence<Size...> /*sizes*/) {
    return std::array{multiply_tile<Size / tile_vectors + 1, Size % tile_vectors + 1>...};
  }

  static void sweep(const Operands& strip, const Finish<Sum>& finish, Index rows, Index cols) {
    static constexpr auto kernels = tiles(std::make_index_sequence<tile_rows * tile_vectors>{});
    for (Index col = 0; col < cols; col += width) {
      const Index filled = lesser(width, cols - col);
      for (Index row = 0, height = 0; row < rows; row += height) {
        height = next_tile_rows(rows - row);
        const auto kernel = kernels[static_cast<std::size_t>((height - 1) * tile_vectors + (filled - 1) / n)];
        const Operands tile = {strip.left + row * strip.left_step, strip.left_step,
                               strip.panel + col * (strip.words + 1), strip.words, strip.earlier};
        if (filled % n == 0) {
          kernel(tile, finish, row, col);
        } else {
          alignas(cache_line) Sum block[tile_rows * width];
          kernel(tile, Finish<Sum>::storing(block, width), 0, 0);
          finish.store_block(row, col, block, width, height, filled);
        }
      }
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
