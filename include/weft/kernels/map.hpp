#pragma once

#include <cstddef>
#include <span>

#include "weft/core/array.hpp"
#include "weft/core/parallel.hpp"
#include "weft/kernels/block_runner.hpp"
#include "weft/kernels/loop.hpp"
#include "weft/kernels/source.hpp"

namespace weft::detail::inline WEFT_ISA {

/// A job of at most this many elements fits L2 and one thread, and so needs no blocks.
inline constexpr Index block_elements = 32768;

/// Whether an input is contiguous along an outer axis instead of the columns, and is worth reading along that axis.
WEFT_INLINE bool is_transposed(Index outer_step, Index outer_extent, Index col_step, Index cols) {
  return magnitude(outer_step) == 1 && magnitude(col_step) > 1 && outer_extent * cols >= 64;
}

/// If an input is transposed, makes its contiguous axis the rows.
inline bool expose_transposed_input(Loop& loop) {
  for (const Track& input : loop.tracks.subspan(1)) {
    for (std::size_t axis = 0; axis + 1 < loop.rank; ++axis) {
      if (!is_transposed(input.steps[axis], loop.extents[axis], loop.col_step(input), loop.cols())) continue;
      loop.swap_axes(axis, loop.rank - 2);
      return true;
    }
  }
  return false;
}

/// `cycles` are for each element.
WEFT_NOINLINE inline bool wants_threads(Index count, double cycles) {
  return threads_for(static_cast<double>(count) * cycles) > 1;
}

WEFT_NOINLINE inline bool needs_blocks(const Box& sizes, std::span<const Walk> walks, double cycles) {
  for (const Walk& walk : walks) {
    if (is_transposed(walk.steps.planes, sizes.planes, walk.steps.cols, sizes.cols)) return true;
  }
  // The thread count must not decide: a reduction adds in another order if its operand is not computed first.
  return sizes.count() > block_elements || static_cast<double>(sizes.count()) * cycles >= 2 * cycles_worth_a_thread;
}

/// Whether a job is one box as it stands, with no need to order its axes or to cut it.
WEFT_INLINE bool is_one_box(const Box& sizes, std::span<const Walk> walks, double cycles) {
  constexpr Index surely_small = 512;  // planning would take as long as the work
  const Index count = sizes.count();
  return walks[0].has_plain_rows() && count > 0 && (count <= surely_small || !needs_blocks(sizes, walks, cycles));
}

WEFT_NOINLINE inline void map_in_blocks(const Array& out, const Source& source) {
  const Index count = out.count();
  if (count == 0) return;
  Scratch scratch;
  Loop loop(scratch, out, source.inputs);
  loop.append_merged(out.shape(), memory_order(out.layout));
  while (loop.rank < 3) {
    loop.append_unit_axis();
    for (std::size_t axis = 0; axis + 1 < loop.rank; ++axis) loop.swap_axes(axis, loop.rank - 1);
  }
  const bool transposed = expose_transposed_input(loop);
  const std::size_t outer = loop.rank - 3;
  const Box sizes = {loop.extents[outer], loop.rows(), loop.cols()};

  // Blocks start on cache lines. Transposed ones are squarish; the others exist only for threads to share.
  constexpr Index room = block_elements;
  const double cycles = static_cast<double>(count) * source.formula.cycles;
  Box block = sizes;
  Box blocks = {1, 1, 1};
  if ((transposed && count > room) || wants_threads(count, source.formula.cycles)) {
    block.cols = lesser(sizes.cols, transposed ? greater(256, room / sizes.rows) / 64 * 64 : room);
    const Index fitting = room / block.cols;
    block.rows = lesser(sizes.rows, transposed || fitting > 64 ? round_up(fitting, 64) : fitting);
    block.planes = greater(1, room / (sizes.rows * sizes.cols));
    blocks = {ceil_div(sizes.planes, block.planes), ceil_div(sizes.rows, block.rows), ceil_div(sizes.cols, block.cols)};
  }

  parallel_for(loop.count(outer) * blocks.count(), cycles, [&](Index begin, Index end) {
    Scratch local;
    BlockRunner runner(local, loop, source);
    const Track& to = loop.tracks[0];
    Index position[max_loop_rank];
    for (Index number = begin; number < end; ++number) {
      Index rest = number;
      const Index col = position[outer + 2] = take_digit(rest, blocks.cols) * block.cols;
      const Index row = position[outer + 1] = take_digit(rest, blocks.rows) * block.rows;
      const Index plane = position[outer] = take_digit(rest, blocks.planes) * block.planes;
      loop.locate(position, 0, outer, rest);
      runner.open(position, outer, outer + 1, outer + 2);
      const Box part = {lesser(block.planes, sizes.planes - plane), lesser(block.rows, sizes.rows - row),
                        lesser(block.cols, sizes.cols - col)};
      runner.run_into(loop.grid(to, position).data, {to.steps[outer], loop.row_step(to), loop.col_step(to)}, part);
    }
  });
}

/// Writes `source` to every element of `out`. An input may overlap `out` only by being the same elements.
WEFT_NOINLINE inline void map(const Array& out, const Source& source) {
  constexpr std::size_t most_inputs = 8;
  if (out.rank() > 3 || source.inputs.size() > most_inputs) return map_in_blocks(out, source);
  Walk walks[most_inputs + 1];
  Stream streams[most_inputs];
  Walk* next = walks;
  for (std::size_t number = 0; number <= source.inputs.size(); ++number) {
    const Array& array = number == 0 ? out : source.inputs[number - 1];
    *next++ = walk_of(array.data, array.element_size(), array.shape(), array.strides());
  }
  const Box sizes = box_of(out.shape());
  if (!is_one_box(sizes, {walks, next}, source.formula.cycles)) return map_in_blocks(out, source);
  run_box(source.formula, sizes, {walks, next}, streams);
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
