#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/kernels/output.hpp"
#include "weft/kernels/panels.hpp"
#include "weft/kernels/tile.hpp"

// The one blocking scheme, for matmul and direct convolution: a block of the right matrix stays in L2 while tiles of
// the left matrix pass over it.

namespace weft::detail::inline WEFT_ISA {

/// A small L2 holds this block, the prefetched next one, the left rows and the results. Twice as much costs 1 to 4%
/// when weights come from memory.
inline constexpr Index right_block_bytes = 128 * 1024;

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
    // With under four lines of columns, the left rows would pass through L2 too often.
    const Index fitting =
        cols <= panel_cols<T> ? 0 : greater(right_block_bytes / block_depth(), 4 * cache_line) / Index{sizeof(T)};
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
  for (std::size_t axis = outer.size(); number > 0 && axis-- > 1; number /= outer[axis]) {
    offset += number % outer[axis] * array.layout.broadcast_stride(axis, outer.size() + skip);
  }
  return number == 0 ? offset : offset + number * array.layout.broadcast_stride(0, outer.size() + skip);
}

template <class T>
Grid<const T> matrix_at(const Array& array, const Dims& batch, Index number) {
  return {array.as<const T>() + offset_at(array, batch, 2, number), array.strides().back(1), array.strides().back()};
}

/// The panels of each matrix of a constant, or null for any other array.
template <class T>
const T* cached_panels(const Array& b) {
  const Dims batch = b.shape().part(0, b.rank() - 2);
  const Index depth = b.shape().back(1), cols = b.shape().back(), size = depth * padded_cols<T>(cols);
  return cached_form<T>(b, "matmul", 0, batch.product() * size, [&](T* form) {
    for (Index entry = 0; entry < batch.product(); ++entry) {
      pack_panels(form + entry * size, matrix_at<T>(b, batch, entry), depth, cols);
    }
  });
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
  /// A block that `is_last` for this thread fetches the start of the next layer's weights.
  WEFT_NOINLINE void multiply(const T* const* left, Index rows, const RightMatrix<T>& right, Index col, Index out_row,
                              Index out_col, bool is_last = false) {
    const Blocking<T>& plan = blocking_;
    const Index cols = lesser(plan.block_cols, right.cols - col);
    const std::uintptr_t upcoming =
        right.packed == nullptr ? 0 : foresight_.after(right.packed + col * plan.depth(), is_last);
    TileJob<T> job{};
    job.rows = left;
    job.earlier_step = plan.block_cols;
    Index k = 0;
    for (Index segment = 0; segment < plan.segment_count; segment += plan.block_segments) {
      job.segments = plan.segments + segment;
      job.segment_count = lesser(plan.block_segments, plan.segment_count - segment);
      for (job.shift = 0; job.shift < plan.segment_length; job.shift += plan.block_length) {
        job.segment_length = lesser(plan.block_length, plan.segment_length - job.shift);
        job.earlier = k == 0 ? nullptr : partial_sums_;
        find_panels(job, right, upcoming, k, col, cols, rows);
        // Partial sums never pass through the output, which the epilogue may yet have to read.
        k += job.segment_count * job.segment_length;
        if (k < plan.depth()) {
          sweep(0, rows, Finish<T>::storing(partial_sums_, plan.block_cols));
          continue;
        }
        for (Index row = 0; row < rows; row += strip_rows_) {
          const Index strip = lesser(strip_rows_, rows - row);
          sweep(row, strip, writer_.open({out_row + row, strip, out_col, cols}));
          writer_.close();
        }
      }
    }
  }

 private:
  /// The block's whole panels, or its narrower last one.
  struct Part {
    TileJob<T> job;
    Index col, cols;
  };

  /// Staged strips are whole tiles, and whole vectors high where they are narrow enough, in case they are transposed.
  static Index strip_rows(Index cols) { return cols <= 128 ? 8 * tile_rows : (cols <= 256 ? 4 : 2) * tile_rows; }

  void find_panels(const TileJob<T>& job, const RightMatrix<T>& right, std::uintptr_t upcoming, Index k,
                   Index first_col, Index cols, Index rows) {
    const Index depth = job.segment_count * job.segment_length;
    const Index total_depth = blocking_.depth();
    // Packing pays only if the block is read several times and would not stay in cache as it lies, or if many tiles
    // would load it from L2 across lines.
    const Index row_step = magnitude(right.grid.row_step);
    const bool fits_l2 = depth * row_step * Index{sizeof(T)} <= 2 * right_block_bytes;
    const bool in_place =
        right.grid.col_step == 1 && (rows <= tile_rows || fits_l1<T>(depth, row_step) ||
                                     (fits_l2 && (row_step % simd::lanes<T> == 0 || rows <= 8 * tile_rows)));
    const Index whole = cols - cols % panel_cols<T>;
    parts_[0] = {job, 0, whole};
    parts_[1] = {job, whole, cols - whole};
    for (Part& part : parts_) {
      if (part.cols == 0) continue;
      const Index col = first_col + part.col;
      const Index width = panel_width<T>(col, right.cols);
      part.job.panel_step = width;
      if (right.packed != nullptr) {
        part.job.panel = right.packed + col * total_depth + k * width;
        part.job.panel_pitch = width * total_depth;
        // Weights come from memory. Meanwhile the tiles fetch the panel that will take each one's place.
        const Index ahead = k + depth < total_depth ? depth * width : blocking_.block_cols * total_depth - k * width;
        part.job.prefetch =
            reinterpret_cast<std::uintptr_t>(part.job.panel) + static_cast<std::uintptr_t>(ahead) * sizeof(T);
        if (k + depth == total_depth && (upcoming != 0 || first_col + cols == right.cols)) {
          if (upcoming == 0) continue;
          part.job.prefetch = upcoming + static_cast<std::uintptr_t>(part.col * depth) * sizeof(T);
        }
        part.job.prefetch_step = prefetch_step_for(width * Index{sizeof(T)}, tiles_down<T>(rows, width));
      } else if (in_place && reads_exactly<T>(part.cols)) {
        part.job.panel = right.grid.at(k, col);
        part.job.panel_step = right.grid.row_step;
        part.job.panel_pitch = width;
      } else {
        if (packed_block_ == nullptr) packed_block_ = scratch_.take<T>(blocking_.block_depth() * blocking_.block_cols);
        pack_panels(packed_block_ + part.col * depth, right.grid.from(k, col), depth, part.cols);
        part.job.panel = packed_block_ + part.col * depth;
        part.job.panel_pitch = width * depth;
      }
    }
  }

  WEFT_NOINLINE void sweep(Index first_row, Index rows, const Finish<T>& finish) {
    // Two parts take turns, while the left rows and the lines of results that they share are in L1.
    const Index turn = parts_[0].cols > 0 && parts_[1].cols > 0 ? even_block(rows, 8 * tile_rows, 4 * tile_rows) : rows;
    for (Index row = 0; row < rows; row += turn) {
      const Index height = lesser(turn, rows - row);
      for (Part& part : parts_) {
        if (part.cols == 0) continue;
        TileJob<T> job = part.job;
        job.rows += first_row + row;
        if (job.earlier != nullptr) job.earlier += (first_row + row) * job.earlier_step + part.col;
        multiply_tiles(job, finish, row, part.col, height, part.cols);
        part.job.prefetch += job.prefetch_step * static_cast<std::uintptr_t>(tiles_down<T>(height, part.cols) *
                                                                             job.segment_count * job.segment_length);
      }
    }
  }

  Scratch& scratch_;
  const Blocking<T>& blocking_;
  Index strip_rows_;
  typename Output<T>::Writer writer_;
  T* partial_sums_;
  T* packed_block_ = nullptr;
  Part parts_[2];
  Foresight foresight_;
};

}  // namespace weft::detail::inline WEFT_ISA
