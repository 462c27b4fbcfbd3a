#pragma once

#include <concepts>
#include <cstddef>

#include "weft/kernels/dot_gemm.hpp"
#include "weft/kernels/matmul.hpp"
#include "weft/kernels/slab.hpp"

// Products of bytes or of bfloat16 on the dot-product instructions.

namespace weft::detail::inline WEFT_ISA {

template <class Dot>
class DotProduct {
 public:
  using Sum = typename Dot::Sum;

  /// NumPy's matmul of `left - left_zero` and `right - right_zero`, for operands whose shapes are known to fit. Each
  /// zero point has its operand's type and one value, or on the right one for each column. Floats ignore them.
  WEFT_NOINLINE static void run(const Target& target, const Array& left, const Array& right, const Array& left_zero,
                                const Array& right_zero) {
    if (target.out.count() == 0) return;
    const Sum zero = 0;
    if (left.shape().back() == 0) return deliver(target, array_of(&zero, {}));

    Scratch scratch;
    const bool has_rows = left.rank() > 1;
    const bool has_cols = right.rank() > 1;
    const Array a = has_rows ? left : left.with(left.layout.unsqueeze(0));
    const Array b = has_cols ? right : right.with(right.layout.unsqueeze(1));
    const std::size_t row_axes = target.out.rank() - (has_cols ? 1 : 0);
    const Output<Sum> output(scratch, target, natural_order(row_axes), row_axes);
    ZeroPoints zeros;
    if constexpr (std::integral<Sum>) {
      zeros = converted_zero_points<Dot>(scratch, left_zero, right_zero, b.shape().back());
    }
    multiply(output, target.out.shape().part(0, row_axes - (has_rows ? 1 : 0)), a, b, zeros);
  }

  /// The same with no zero points.
  static void run(const Target& target, const Array& left, const Array& right) {
    std::byte zero{};
    run(target, left, right, {&zero, left.type, {}}, {&zero, right.type, {}});
  }

 private:
  using Left = typename LeftSide<Dot>::Stored;
  using GivenLeft = typename LeftSide<Dot>::Given;
  using GivenRight = typename RightSide<Dot>::Given;

  static void multiply(const Output<Sum>& output, const Dims& batch, const Array& left, const Array& b,
                       ZeroPoints zeros) {
    Scratch scratch;
    const Array a = with_contiguous_rows<GivenLeft>(scratch, left);
    const WordPanels<Dot> layout = {1, b.shape().back(1), b.shape().back()};
    const Dims right_batch = b.shape().part(0, b.rank() - 2);
    const Index right_count = right_batch.product();
    const Word* packed = packed_form<Word>(scratch, b, "dot", key_of<Dot>(b.type), right_count * layout.size(),
                                           [&](Word* form) { pack_right(form, b, layout); });
    const Array forms = array_of(packed, right_batch);

    // With one right matrix for the whole batch, all left rows are one tall matrix.
    Dims outer = batch;
    outer.push_back(a.shape().back(1));
    const Index entries = right_count == 1 ? 1 : batch.product();
    const Index rows = outer.product() / entries;
    const Index left_step = round_up(layout.segment_length, cache_line / sizeof(Left));
    const double cycles = product_cycles<Word>(entries * rows, layout.cols, layout.words());
    const int threads = threads_for(cycles);
    const Index block_cols = dot_block_cols(layout);
    const Index col_blocks = ceil_div(layout.cols, block_cols);
    // A block of left rows stays in L2, and has enough of them to pay for streaming the weights once.
    const Index fitting = lesser(row_limit, greater(slab_bytes / (left_step * Index{sizeof(Left)}), 24 * tile_rows));
    const bool shared_evenly = entries * col_blocks % threads == 0 || entries * col_blocks >= 8 * threads;
    const Index block_rows = lesser(
        rows, round_up(ceil_div(rows, round_up(ceil_div(rows, fitting), shared_evenly ? 1 : threads)), tile_rows));
    const Index row_blocks = ceil_div(rows, block_rows);

    parallel_for(entries * row_blocks * col_blocks, cycles, [&](Index begin, Index end) {
      Scratch local;
      const auto** given_rows = local.take<const GivenLeft*>(block_rows);
      const auto** left_rows = local.take<const Left*>(block_rows);
      Left* converted = local.take<Left>(block_rows * left_step);
      const Index start = 0;
      DotMultiplier<Dot> multiplier(local, layout, &start, zeros, output);
      for (Index job = begin; job < end; ++job) {
        const Index entry = job / col_blocks / row_blocks;
        const Index row = job / col_blocks % row_blocks * block_rows;
        const Index col = job % col_blocks * block_cols;
        const Index height = lesser(block_rows, rows - row);
        if (job == begin || col == 0) {
          point_at_rows(given_rows, a, outer, entry * rows + row, height);
          for (Index line = 0; line < height; ++line) {
            left_rows[line] = convert_row(converted + line * left_step, given_rows[line], a);
          }
        }
        const Word* panels = packed + offset_at(forms, batch, 0, entry) * layout.size();
        multiplier.multiply(left_rows, height, panels, col, entry * rows + row, col, job + 1 == end);
      }
    });
  }

  /// The row in whole words of the instruction's type. A copy is whole vectors, in which floats end in zeros.
  static const Left* convert_row(Left* to, const GivenLeft* from, const Array& a) {
    if constexpr (std::same_as<Left, GivenLeft>) {
      if (a.type == dtype_v<typename Dot::Left> && a.shape().back() % Dot::per_word == 0) return from;
    }
    constexpr Index n = simd::lanes<Left>;
    const LeftSide<Dot> side(a.type);
    simd::for_each_vector<n>(a.shape().back(), [=](Index at, auto count) WEFT_INLINE_LAMBDA {
      simd::store(to + at, side.template load<n>(from + at, count));
    });
    return to;
  }

  static void pack_right(Word* form, const Array& right, const WordPanels<Dot>& layout) {
    Scratch scratch;
    const Array b = with_contiguous_rows<GivenRight>(scratch, right);
    const Dims batch = b.shape().part(0, b.rank() - 2);
    for (Index entry = 0; entry < batch.product(); ++entry) {
      layout.pack(form + entry * layout.size(), matrix_at<GivenRight>(b, batch, entry), b.type, 1);
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
