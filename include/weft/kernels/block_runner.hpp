#pragma once

#include <cstddef>

#include "weft/core/scratch.hpp"
#include "weft/kernels/copy_block.hpp"
#include "weft/kernels/loop.hpp"
#include "weft/kernels/source.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Runs a formula on blocks of a loop, for one thread.
///
/// A formula is compiled once, for contiguous or repeated rows. Whatever else it meets, such as a strided or transposed
/// operand or rows too short to fill a vector, is first staged in a small buffer that stays in L1.
class BlockRunner {
 public:
  /// The elements in a staging buffer: a few of them fit L1 together.
  static constexpr Index capacity = 2048;

  WEFT_NOINLINE BlockRunner(Scratch& scratch, const Loop& loop, const Source& source)
      : scratch_(scratch),
        loop_(loop),
        formula_(source.formula),
        inputs_(loop.tracks.subspan(1)),
        out_size_(static_cast<Index>(size_of(source.type))),
        streams_(scratch.take<Stream>(static_cast<Index>(inputs_.size()))),
        stages_(scratch.take<Stage>(static_cast<Index>(inputs_.size()))) {
    for (std::size_t input = 0; input < inputs_.size(); ++input) stages_[input] = {};
  }

  /// Computes the block that starts at `position` into `out`. If `tile` has data, it stands in for input `tile_input`.
  WEFT_NOINLINE void run(const Index* position, Index rows, Index cols, Grid<std::byte> out, Grid<std::byte> tile = {},
                         std::size_t tile_input = 0) {
    bool staged = out.col_step != 1 && cols > 1;
    bool joins_freely = is_dense(out, cols);
    bool transposed = magnitude(out.row_step) == 1;
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      const bool is_tile = tile.data != nullptr && input == tile_input;
      const Grid<std::byte> grid = stages_[input].grid = is_tile ? tile : loop_.grid(inputs_[input], position);
      staged |= !streams_by_rows(grid, cols);
      joins_freely &= grid.row_step == 0 || is_dense(grid, cols);
      transposed |= magnitude(grid.row_step) == 1 && grid.col_step != 0;
    }
    if (joins_freely && rows > 1 && cols < short_row) return run_joined(rows, cols, out);
    if (formula_.run == nullptr) return copy(out_size_, out, stages_[0].grid, rows, cols);
    const bool join = rows > 1 && cols < simd::lanes<float> / 2;
    if (!staged && !join) return run_part(0, 0, rows, cols, out, false);

    // A transposed operand uses all of each cache line only in parts that are at least a line high.
    const Index part_cols = lesser(cols, transposed && rows > 1 ? capacity / lesser(rows, 32) / 16 * 16 : capacity);
    const Index fitting_rows = capacity / part_cols;
    const Index part_rows = fitting_rows > 16 ? fitting_rows / 16 * 16 : fitting_rows;
    for (Index row = 0; row < rows; row += part_rows) {
      for (Index col = 0; col < cols; col += part_cols) {
        run_part(row, col, lesser(part_rows, rows - row), lesser(part_cols, cols - col), out, join);
      }
    }
  }

  /// The block with contiguous rows: where it lies if it can be read there, else computed into a buffer of `capacity`.
  Grid<std::byte> fetch(const Index* position, Index rows, Index cols) {
    if (reads_in_place(loop_, formula_)) return loop_.grid(inputs_[0], position);
    const Grid<std::byte> block = {buffer(fetched_, out_size_), cols, 1};
    run(position, rows, cols, block);
    return block;
  }

  /// Calls a variant of the formula that gives one value for each row. The inputs must not need staging.
  void run_on_rows(Formula::Run variant, const Index* position, Index rows, Index cols, std::byte* out) {
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      stages_[input].grid = loop_.grid(inputs_[input], position);
      streams_[input] = open(input, 0, 0, rows, cols, false);
    }
    variant(formula_.state, streams_, out, out_size_, rows, cols);
  }

  static bool reads_in_place(const Loop& loop, const Formula& formula) {
    return formula.run == nullptr && (loop.col_step(loop.tracks[1]) == 1 || loop.cols() == 1);
  }

 private:
  /// Below this many columns, the tail and the set-up of each row cost more than staging a repeating operand once.
  static constexpr Index short_row = 64;

  struct Stage {
    Grid<std::byte> grid;  ///< the input, at the block's start
    std::byte* buffer;
    const std::byte* held_row;  ///< the row of which `buffer` holds `held_rows` copies, if any
    Index held_rows, held_cols;
  };

  static bool streams_by_rows(Grid<std::byte> grid, Index cols) {
    return grid.col_step == 1 || grid.col_step == 0 || cols == 1;
  }
  static bool is_dense(Grid<std::byte> grid, Index cols) {
    return grid.row_step == cols && (grid.col_step == 1 || cols == 1);
  }
  static Grid<std::byte> moved(Grid<std::byte> grid, Index row, Index col, Index size) {
    return grid.from(row * size, col * size);
  }

  std::byte* buffer(std::byte*& slot, Index size) {
    return slot != nullptr ? slot : (slot = scratch_.take<std::byte>(capacity * size));
  }

  void copy(Index size, Grid<std::byte> to, Grid<std::byte> from, Index rows, Index cols) const {
    (*formula_.copiers)[size](to, {from.data, from.row_step, from.col_step}, rows, cols);
  }

  /// With `join`, the part is presented as one long row.
  Stream open(std::size_t input, Index row, Index col, Index rows, Index cols, bool join) {
    Stage& stage = stages_[input];
    const Index size = inputs_[input].element_size;
    const Grid<std::byte> grid = moved(stage.grid, row, col, size);
    const bool one_value = grid.row_step == 0 && grid.col_step == 0;
    if (join ? one_value || is_dense(grid, cols) : streams_by_rows(grid, cols)) {
      return {grid.data, grid.row_step * size, join ? one_value : grid.col_step == 0};
    }
    const bool one_row = grid.row_step == 0;
    const Index wanted_rows = one_row && !join ? 1 : rows;
    if (stage.held_row != grid.data || stage.held_cols != cols || stage.held_rows < wanted_rows) {
      stage_rows(buffer(stage.buffer, size), grid, size, wanted_rows, cols);
      stage.held_row = one_row ? grid.data : nullptr;
      stage.held_rows = wanted_rows;
      stage.held_cols = cols;
    }
    return {stage.buffer, one_row ? 0 : cols * size, false};
  }

  void stage_rows(std::byte* to, Grid<std::byte> from, Index size, Index rows, Index cols) const {
    Index done = from.row_step == 0 ? lesser(rows, 16) : rows;
    copy(size, {to, cols, 1}, from, done, cols);
    for (; done < rows; done *= 2) {
      __builtin_memcpy(to + done * cols * size, to, static_cast<std::size_t>(lesser(done, rows - done) * cols * size));
    }
  }

  /// For short rows of which each input is dense or repeats one: several are joined into one that fills whole vectors.
  void run_joined(Index rows, Index cols, Grid<std::byte> out) {
    bool held = formula_.held_cols > 0 && formula_.held_cols % cols == 0;
    for (std::size_t input = 1; input < inputs_.size(); ++input) {
      held &= stages_[input].grid.row_step == 0 && stages_[input].grid.col_step != 0;
    }
    const Index joined = lesser(rows, held ? formula_.held_cols / cols : 16 * greater(1, 32 / cols));
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      streams_[input] = open(input, 0, 0, joined, cols, true);
      streams_[input].row_bytes *= joined;
    }
    const Index length = joined * cols;
    const Index whole = rows / joined;
    apply(out.data, length, whole, length);
    if (whole * joined == rows) return;
    for (std::size_t input = 0; input < inputs_.size(); ++input)
      streams_[input].data += whole * streams_[input].row_bytes;
    apply(out.data + whole * length * out_size_, 0, 1, rows % joined * cols);
  }

  void run_part(Index row, Index col, Index rows, Index cols, Grid<std::byte> out, bool join) {
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      streams_[input] = open(input, row, col, rows, cols, join);
    }
    out = moved(out, row, col, out_size_);
    const bool direct = join ? is_dense(out, cols) : out.col_step == 1 || cols == 1;
    const Grid<std::byte> result = direct ? out : Grid<std::byte>{buffer(result_, out_size_), cols, 1};
    apply(result.data, result.row_step, join ? 1 : rows, join ? rows * cols : cols);
    if (!direct) copy(out_size_, out, result, rows, cols);
  }

  /// Runs the formula on the open streams.
  void apply(std::byte* out, Index row_step, Index rows, Index cols) const {
    if (formula_.run != nullptr) return formula_.run(formula_.state, streams_, out, row_step * out_size_, rows, cols);
    const Stream& input = streams_[0];
    (*formula_.copiers)[out_size_]({out, row_step, 1},
                                   {input.data, input.row_bytes / out_size_, input.repeated ? 0 : 1}, rows, cols);
  }

  Scratch& scratch_;
  const Loop& loop_;
  const Formula& formula_;
  std::span<const Track> inputs_;
  Index out_size_;
  Stream* streams_;
  Stage* stages_;
  std::byte* result_ = nullptr;
  std::byte* fetched_ = nullptr;
};

}  // namespace weft::detail::inline WEFT_ISA
