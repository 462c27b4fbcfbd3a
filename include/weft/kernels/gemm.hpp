#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/kernels/output.hpp"
#include "weft/kernels/panels.hpp"
#include "weft/kernels/tile.hpp"

// The one blocking scheme, for matmul and direct convolution: a block of the right matrix stays in L2 while tiles of
// the left matrix pass over it.

namespace weft::detail::inline WEFT_ISA {

/// Half of a small L2, which leaves room for the left rows, the results and the prefetched next block.
inline constexpr Index right_block_bytes = 256 * 1024;

/// The deepest block: one tile's left rows then fill half of L1.
template <class T>
inline constexpr Index depth_limit = 4096 / greater(sizeof(T), 4);

/// The most rows between two packings of a right block: enough to hide the packing, and their partial sums fit L2.
inline constexpr Index row_limit = 192 * tile_rows;

/// Whether a right matrix stays in L1 as it lies, beside the left rows and the results.
template <class T>
constexpr bool fits_l1(Index rows, Index row_step) {
  return rows * row_step * Index{sizeof(T)} <= 24 * 1024;
}

/// Rough cycles for a product of these sizes, at two multiply-adds a cycle.
template <class T>
constexpr double product_cycles(Index rows, Index cols, Index depth) {
  return static_cast<double>(rows) * static_cast<double>(padded_cols<T>(cols)) * static_cast<double>(depth) /
         (2 * simd::lanes<T>);
}

/// How a product's depth and columns are cut. The depth blocks decide the rounding, so they depend on the depth alone.
template <class T>
struct Blocking {
  const Index* segments;  ///< as in TileJob
  Index segment_count;
  Index segment_length;
  Index block_segments;  ///< a depth block is this many segments...
  Index block_length;    ///< ...of this length
  Index block_cols;

  Blocking(const Index* offsets, Index count, Index length, Index cols)
      : segments(offsets),
        segment_count(count),
        segment_length(length),
        block_segments(count == 1 ? 1 : even_block(count, greater(1, depth_limit<T> / length))),
        block_length(even_block(length, depth_limit<T>)) {
    const Index fitting = cols <= panel_cols<T> ? 0 : right_block_bytes / (block_depth() * Index{sizeof(T)});
    // Beyond 1024 columns, a staged strip of results would leave L1.
    block_cols = even_block(cols, greater(1, lesser(fitting, 1024) / panel_cols<T>) * panel_cols<T>, panel_cols<T>);
  }

  Index depth() const { return segment_count * segment_length; }
  Index block_depth() const { return block_segments * block_length; }

  /// The block of columns that gives each of `threads` some work when there are only `row_jobs` blocks of rows.
  void share_among(int threads, Index row_jobs, Index cols) {
    if (threads == 1 || row_jobs >= 4 * threads) return;
    const Index blocks = round_up(ceil_div(cols, block_cols), threads);
    block_cols = round_up(ceil_div(cols, blocks), panel_cols<T>);
  }
};

/// The offset in `array` of position `number` of the axes `outer`. The array's axes end `skip` places after those.
inline Index offset_at(const Array& array, const Dims& outer, std::size_t skip, Index number) {
  Index offset = 0;
  for (std::size_t axis = outer.size(); number > 0 && axis-- > 0; number /= outer[axis]) {
    offset += number % outer[axis] * array.layout.broadcast_stride(axis, outer.size() + skip);
  }
  return offset;
}

/// Sets `rows[i]` to row `first + i` of `a`, where the axes `outer`, the last of which is a's own, number the rows.
template <class T>
void point_at_rows(const T** rows, const Array& a, const Dims& outer, Index first, Index count) {
  const Index step = a.strides().back(1);
  for (Index done = 0; done < count;) {
    const T* row = a.as<const T>() + offset_at(a, outer, 1, first + done);
    const Index run = lesser(count - done, outer.back() - (first + done) % outer.back());
    for (Index next = 0; next < run; ++next) rows[done++] = row + next * step;
  }
}

/// The right matrix of a product: packed whole beforehand, or else where it lies.
template <class T>
struct RightMatrix {
  const T* packed;
  Grid<const T> grid;
  Index cols;
};

/// Multiplies blocks for one thread.
template <class T>
class BlockMultiplier {
 public:
  BlockMultiplier(Scratch& scratch, const Blocking<T>& blocking, const Output<T>& output, Index most_rows)
      : scratch_(scratch),
        blocking_(blocking),
        strip_rows_(output.is_direct() ? most_rows : strip_rows(blocking.block_cols)),
        writer_(scratch, output, strip_rows_ * blocking.block_cols),
        partial_sums_(blocking.block_depth() < blocking.depth() ? scratch.take<T>(most_rows * blocking.block_cols)
                                                                : nullptr) {}

  /// Multiplies `rows` left rows by the block of `right` that starts at `col`, into the output at (out_row, out_col).
  WEFT_NOINLINE void multiply(const T* const* left, Index rows, const RightMatrix<T>& right, Index col, Index out_row,
                              Index out_col) {
    const Blocking<T>& plan = blocking_;
    const Index cols = lesser(plan.block_cols, right.cols - col);
    TileJob<T> job{};
    job.earlier_step = plan.block_cols;
    Index k = 0;
    for (Index segment = 0; segment < plan.segment_count; segment += plan.block_segments) {
      job.segments = plan.segments + segment;
      job.segment_count = lesser(plan.block_segments, plan.segment_count - segment);
      for (job.shift = 0; job.shift < plan.segment_length; job.shift += plan.block_length) {
        job.segment_length = lesser(plan.block_length, plan.segment_length - job.shift);
        const Index depth = job.segment_count * job.segment_length;
        find_panels(right, k, depth, col, cols, rows);
        // Partial sums never pass through the output, which the epilogue may yet have to read.
        const bool first = k == 0;
        k += depth;
        if (k < plan.depth()) {
          sweep(job, left, 0, rows, cols, first, Finish<T>::storing(partial_sums_, plan.block_cols));
          continue;
        }
        for (Index row = 0; row < rows; row += strip_rows_) {
          const Index strip = lesser(strip_rows_, rows - row);
          sweep(job, left, row, strip, cols, first, writer_.open({out_row + row, strip, out_col, cols}));
          writer_.close();
        }
      }
    }
  }

 private:
  struct Panel {
    const T* data;
    Index step;
    std::uintptr_t prefetch;
    std::uintptr_t prefetch_step;
  };

  /// Staged strips are whole tiles, and whole vectors high where they are narrow enough, in case they are transposed.
  static Index strip_rows(Index cols) { return cols <= 128 ? 8 * tile_rows : (cols <= 256 ? 4 : 2) * tile_rows; }

  void find_panels(const RightMatrix<T>& right, Index k, Index depth, Index first_col, Index cols, Index rows) {
    const Index total_depth = blocking_.depth();
    // Packing pays only if the panel is read several times and would not stay in L1 as it lies.
    const bool in_place =
        right.grid.col_step == 1 && (rows <= tile_rows || fits_l1<T>(depth, magnitude(right.grid.row_step)));
    for (Index offset = 0; offset < cols; offset += panel_cols<T>) {
      Panel& panel = panels_[offset / panel_cols<T>];
      const Index col = first_col + offset;
      const Index width = panel_width<T>(col, right.cols);
      const Index filled = lesser(panel_cols<T>, right.cols - col);
      if (right.packed != nullptr) {
        // Weights come from memory. Meanwhile the tiles fetch the panel that will take this one's place.
        const Index ahead = k + depth < total_depth ? depth * width : blocking_.block_cols * total_depth - k * width;
        const T* data = right.packed + col * total_depth + k * width;
        panel = {data, width, reinterpret_cast<std::uintptr_t>(data) + static_cast<std::uintptr_t>(ahead) * sizeof(T),
                 prefetch_step_for(width * Index{sizeof(T)}, ceil_div(rows, tile_rows))};
        if (k + depth < total_depth || col + blocking_.block_cols < right.cols) continue;
      } else if (in_place && filled == width) {
        panel.data = right.grid.at(k, col);
        panel.step = right.grid.row_step;
      } else {
        if (packed_block_ == nullptr) packed_block_ = scratch_.take<T>(blocking_.block_depth() * blocking_.block_cols);
        pack_panel(packed_block_ + offset * depth, right.grid.from(k, col), depth, filled);
        panel.data = packed_block_ + offset * depth;
        panel.step = width;
      }
      panel.prefetch = reinterpret_cast<std::uintptr_t>(panel.data);
      panel.prefetch_step = 0;
    }
  }

  WEFT_NOINLINE void sweep(TileJob<T>& job, const T* const* left, Index first_row, Index rows, Index cols, bool first,
                           const Finish<T>& finish) {
    const auto depth = static_cast<std::uintptr_t>(job.segment_count * job.segment_length);
    for (Index row = 0, height = 0; row < rows; row += height) {
      height = next_tile_rows(rows - row);
      job.rows = left + first_row + row;
      Panel* panel = panels_;
      for (Index col = 0; col < cols; col += panel_cols<T>, ++panel) {
        job.panel = panel->data;
        job.panel_step = panel->step;
        job.prefetch = std::exchange(panel->prefetch, panel->prefetch + depth * panel->prefetch_step);
        job.prefetch_step = panel->prefetch_step;
        job.earlier = first ? nullptr : partial_sums_ + (first_row + row) * job.earlier_step + col;
        multiply_any_tile(job, finish, row, col, height, lesser(panel_cols<T>, cols - col));
      }
    }
  }

  Scratch& scratch_;
  const Blocking<T>& blocking_;
  Index strip_rows_;
  typename Output<T>::Writer writer_;
  T* partial_sums_;
  T* packed_block_ = nullptr;
  Panel panels_[1024 / panel_cols<T>];
};

}  // namespace weft::detail::inline WEFT_ISA
