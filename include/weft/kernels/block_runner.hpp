#pragma once

#include <cstddef>

#include "weft/core/scratch.hpp"
#include "weft/kernels/loop.hpp"
#include "weft/kernels/run_box.hpp"
#include "weft/kernels/source.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Runs a formula on blocks of a loop, for one thread.
class BlockRunner {
 public:
  WEFT_INLINE BlockRunner(Scratch& scratch, const Loop& loop, const Source& source)
      : loop_(loop),
        formula_(source.formula),
        out_size_(static_cast<Index>(size_of(source.type))),
        walks_(scratch.take<Walk>(std::ssize(loop.tracks))),
        streams_(scratch.take<Stream>(std::ssize(loop.tracks))) {}

  /// Computes the block that starts at `position` into `out`. If `tile` has data, it stands in for input `tile_input`.
  WEFT_INLINE void run(const Index* position, Index rows, Index cols, Grid<std::byte> out, Grid<std::byte> tile = {},
                       std::size_t tile_input = 0) {
    open(position, loop_.rank - 2, loop_.rank - 2, loop_.rank - 1);
    Walk& replaced = walks_[1 + tile_input];
    if (tile.data != nullptr) replaced = {tile.data, replaced.size, {0, tile.row_step, tile.col_step}};
    run_into(out.data, {0, out.row_step, out.col_step}, {1, rows, cols});
  }

  /// Points the inputs at `position`, with these axes of the loop as the planes, the rows and the columns.
  WEFT_NOINLINE void open(const Index* position, std::size_t planes, std::size_t rows, std::size_t cols) {
    for (std::size_t number = 1; number < loop_.tracks.size(); ++number) {
      const Track& track = loop_.tracks[number];
      walks_[number] = {loop_.grid(track, position).data,
                        track.element_size,
                        {track.steps[planes], track.steps[rows], track.steps[cols]}};
    }
  }

  /// Computes a box of the inputs that are open.
  WEFT_INLINE void run_into(std::byte* out, const Box& out_steps, const Box& sizes) {
    walks_[0] = {out, out_size_, out_steps};
    run_box(formula_, sizes, {walks_, loop_.tracks.size()}, streams_);
  }

  /// Calls a variant of the formula that folds each row or each column. The inputs must not need staging.
  WEFT_INLINE void run_on_rows(Formula::Run variant, const Index* position, Index rows, Index cols, std::byte* out) {
    Stream* stream = streams_;
    for (const Track& track : loop_.tracks.subspan(1)) {
      const Grid<std::byte> grid = loop_.grid(track, position);
      *stream++ = {grid.data, grid.row_step * track.element_size, grid.col_step == 0};
    }
    variant(formula_.state, streams_, out, out_size_, rows, cols);
  }

 private:
  const Loop& loop_;
  const Formula& formula_;
  Index out_size_;
  Walk* walks_;
  Stream* streams_;
};

}  // namespace weft::detail::inline WEFT_ISA
