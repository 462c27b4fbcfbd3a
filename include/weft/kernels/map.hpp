#pragma once

#include <cstddef>

#include "weft/core/array.hpp"
#include "weft/core/parallel.hpp"
#include "weft/kernels/block_runner.hpp"
#include "weft/kernels/loop.hpp"
#include "weft/kernels/source.hpp"

namespace weft::detail::inline WEFT_ISA {

/// If an input is contiguous along some outer axis instead of the columns, makes that axis the rows.
inline bool expose_transposed_input(Loop& loop) {
  for (const Track& input : loop.tracks.subspan(1)) {
    if (magnitude(loop.col_step(input)) <= 1) continue;
    for (std::size_t axis = 0; axis + 1 < loop.rank; ++axis) {
      if (magnitude(input.steps[axis]) != 1) continue;
      loop.swap_axes(axis, loop.rank - 2);
      return true;
    }
  }
  return false;
}

inline constexpr Index block_elements = 32768;

/// The rows and columns of an array of at most two axes that is broadcast to a matrix.
inline Grid<std::byte> as_matrix(const Array& array) {
  return {array.data, array.layout.broadcast_stride(0, 2), array.layout.broadcast_stride(1, 2)};
}

/// One call of the formula, where `grid_of(input)` gives each input. False if any would need staging.
template <class GridOf>
bool stream_at_once(const Source& source, Grid<std::byte> to, Index size, Index rows, Index cols, GridOf grid_of) {
  Stream streams[8];
  bool applies = source.formula.run != nullptr && source.inputs.size() <= std::size(streams) && to.col_step == 1;
  for (std::size_t input = 0; applies && input < source.inputs.size(); ++input) {
    const Grid<std::byte> from = grid_of(input);
    streams[input] = {from.data, from.row_step * source.inputs[input].element_size(), from.col_step == 0};
    applies = from.col_step == 0 || from.col_step == 1;
  }
  if (applies) source.formula.run(source.formula.state, streams, to.data, to.row_step * size, rows, cols);
  return applies;
}

/// A small copy or formula that is one block as it stands, since planning would take longer than that. False if it is
/// not.
inline bool map_at_once(const Array& out, const Source& source) {
  const Formula& formula = source.formula;
  const Index size = out.element_size();
  if (formula.run == nullptr && source.inputs[0].count() == out.count() && out.layout.is_contiguous() &&
      source.inputs[0].layout.is_contiguous()) {
    (*formula.copiers)[size]({out.data, 0, 1}, {source.inputs[0].data, 0, 1}, 1, out.count());
    return true;
  }
  if (out.rank() > 2) return false;
  const Index rows = extent_from_end(out.shape(), 1);
  const Index cols = extent_from_end(out.shape(), 0);
  if (rows > 16 && cols < 4 * simd::lanes<float>) return false;  // many short rows are better joined
  const Grid<std::byte> to = as_matrix(out);
  if (formula.run == nullptr) {
    const Grid<std::byte> from = as_matrix(source.inputs[0]);
    (*formula.copiers)[size](to, {from.data, from.row_step, from.col_step}, rows, cols);
    return true;
  }
  return stream_at_once(source, to, size, rows, cols,
                        [&](std::size_t input) { return as_matrix(source.inputs[input]); });
}

/// Writes `source` to every element of `out`. An input may overlap `out` only by being the same elements.
WEFT_NOINLINE inline void map(const Array& out, const Source& source) {
  const Index count = out.count();
  if (count == 0 || (count <= block_elements && map_at_once(out, source))) return;
  Scratch scratch;
  Loop loop(scratch, out, source.inputs);
  loop.append_merged(out.shape(), memory_order(out.layout));
  while (loop.rank < 2) {
    loop.append_unit_axis();
    loop.swap_axes(0, loop.rank - 1);
  }
  if (loop.rank == 2 && count <= block_elements && loop.cols() >= 4 * simd::lanes<float>) {
    constexpr Index origin[2] = {};
    const auto grid_of = [&](std::size_t input) { return loop.grid(loop.tracks[input + 1], origin); };
    if (stream_at_once(source, loop.grid(loop.tracks[0], origin), out.element_size(), loop.rows(), loop.cols(),
                       grid_of))
      return;
  }
  const bool transposed = expose_transposed_input(loop);

  // Blocks start on cache lines. Transposed ones are squarish; the others exist only for threads to share.
  const double cycles = static_cast<double>(count) * source.formula.cycles;
  const Index room = transposed || threads_for(cycles) > 1 ? block_elements : count;
  const Index block_cols = lesser(loop.cols(), transposed ? greater(256, room / loop.rows()) / 64 * 64 : room);
  const Index fitting_rows = room / block_cols;
  const Index block_rows = transposed || fitting_rows > 64 ? round_up(fitting_rows, 64) : fitting_rows;
  const Index col_blocks = ceil_div(loop.cols(), block_cols);
  const Index row_blocks = ceil_div(loop.rows(), block_rows);
  const std::size_t outer = loop.rank - 2;

  parallel_for(loop.count(outer) * row_blocks * col_blocks, cycles, [&](Index begin, Index end) {
    Scratch local;
    BlockRunner runner(local, loop, source);
    Index position[max_loop_rank];
    for (Index block = begin; block < end; ++block) {
      loop.locate(position, 0, outer, block / (row_blocks * col_blocks));
      const Index row = position[outer] = block / col_blocks % row_blocks * block_rows;
      const Index col = position[outer + 1] = block % col_blocks * block_cols;
      runner.run(position, lesser(block_rows, loop.rows() - row), lesser(block_cols, loop.cols() - col),
                 loop.grid(loop.tracks[0], position));
    }
  });
}

/// Copies `from`, which broadcasts, between any two layouts that do not overlap.
template <class T>
void copy(const Array& to, const Array& from) {
  map(to, source_of<T>(from));
}

template <class T>
void fill(const Array& to, T value) {
  copy<T>(to, array_of(&value, {}));
}

/// `array` itself if it is dense with its axes in `order`, else such a copy in `scratch`.
template <class T>
Array dense_in_order(Scratch& scratch, const Array& array, const Dims& order) {
  if (array.permute(order).layout.is_contiguous()) return array;
  const Array dense = temporary(scratch, array.type, array.shape(), order);
  copy<T>(dense, array);
  return dense;
}

/// `array` itself if it is contiguous along its last axis, else a row-major copy in `scratch`.
template <class T>
Array with_contiguous_rows(Scratch& scratch, const Array& array) {
  if (array.strides().back() == 1 || array.shape().back() == 1) return array;
  return dense_in_order<T>(scratch, array, natural_order(array.rank()));
}

}  // namespace weft::detail::inline WEFT_ISA
