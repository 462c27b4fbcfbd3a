#pragma once

#include <cstddef>
#include <span>

#include "weft/core/scratch.hpp"
#include "weft/kernels/box.hpp"
#include "weft/kernels/pack.hpp"
#include "weft/kernels/source.hpp"

// A formula is compiled once, for rows that are contiguous or one value. Whatever else it meets, such as a strided or
// transposed operand or rows too short to fill a vector, is first staged in a small buffer that stays in L1.

namespace weft::detail::inline WEFT_ISA {

/// The elements in a staging buffer: a few of them fit L1 together.
inline constexpr Index stage_capacity = 2048;

/// From this many columns on, the tail and the set-up of a row are not worth avoiding.
inline constexpr Index long_row = 64;

/// A formula on a box that is not empty. An input may overlap the output only by being the same elements.
struct BoxJob {
  const Formula& formula;
  Box sizes;
  std::span<Walk> walks;  ///< the output, then the inputs
  Stream* streams;        ///< room for one for each input

  /// It changes the sizes and the walks.
  WEFT_INLINE void run() {
    merge_axes(sizes, walks);
    if (formula.run == nullptr) return copy();
    bool plain = out().steps.cols == 1 || sizes.cols == 1;
    for (const Walk& input : inputs()) plain &= input.has_plain_rows();
    // A few rows take less time than choosing another way.
    if ((plain && (sizes.planes * sizes.rows <= 6 || sizes.cols >= long_row)) || !run_otherwise(plain)) run_by_rows();
  }

 private:
  const Walk& out() const { return walks[0]; }
  std::span<Walk> inputs() const { return {walks.data() + 1, walks.size() - 1}; }
  CopyBlock copier(const Walk& walk) const { return (*formula.copiers)[walk.size]; }

  WEFT_INLINE void run_by_rows() const {
    for (Index plane = 0; plane < sizes.planes; ++plane) {
      Stream* stream = streams;
      for (const Walk& input : inputs()) {
        *stream++ = {input.at(plane, 0, 0), input.steps.rows * input.size, input.steps.cols == 0 && sizes.cols > 1};
      }
      formula.run(formula.state, streams, out().at(plane, 0, 0), out().steps.rows * out().size, sizes.rows, sizes.cols);
    }
  }

  WEFT_INLINE void copy() const {
    if (!out().is_dense(sizes)) return copy_planes(out(), walks[1], sizes);
    // Packing may go down the columns, which is quick only within L1.
    if (sizes.count() > stage_capacity && sizes.cols < simd::lanes<float>) return copy_in_parts();
    pack(out().data, walks[1], sizes, copier(out()));
  }

  WEFT_NOINLINE void copy_in_parts() const {
    Walk from = walks[1];
    for_each_part(joined_part(), [&](Index plane, Index row, Index /*col*/, const Box& part) {
      from.data = walks[1].at(plane, row, 0);
      pack(out().at(plane, row, 0), from, part, copier(from));
    });
  }

  WEFT_NOINLINE void copy_planes(const Walk& to, const Walk& from, const Box& part) const {
    for (Index plane = 0; plane < part.planes; ++plane) {
      copier(to)({to.at(plane, 0, 0), to.steps.rows, to.steps.cols},
                 {from.at(plane, 0, 0), from.steps.rows, from.steps.cols}, part.rows, part.cols);
    }
  }

  /// False if going by rows is best after all.
  WEFT_NOINLINE bool run_otherwise(bool plain) const {
    bool joins = false;
    if (sizes.cols < long_row && sizes.rows > 1) {
      bool periodic = sizes.rows >= 32 && out().has_dense_planes(sizes);
      Index more_staged = 0;
      Index widest = 1;
      for (const Walk& walk : walks) {
        periodic &= walk.steps.rows == 0 || walk.has_dense_planes(sizes);
        more_staged += walk.has_plain_rows() && !walk.is_dense(sizes) && !walk.is_one_value() ? 1 : 0;
        widest = greater(widest, walk.size);
      }
      if (periodic) {
        run_periodic();
        return true;
      }
      // In cycles: a row costs its set-up and its idle lanes, and staging costs a call and a vector copy for each row.
      const Index rows = sizes.planes * sizes.rows;
      const Index lanes = Index{simd::vector_bytes} >> std::countr_zero(static_cast<std::size_t>(widest));
      const auto idle = static_cast<Index>(static_cast<double>(-sizes.cols & (lanes - 1)) * formula.cycles);
      const Index by_rows = rows * (std::ssize(walks) + idle / 2) + sizes.planes * 24;
      joins = more_staged * (40 + rows * (2 + sizes.cols / lanes)) + (plain ? 40 : 0) < by_rows;
    }
    if (plain && !joins) return false;
    run_staged(joins);
    return true;
  }

  /// For short rows of which each input is dense or repeats one: several are joined into one that fills whole vectors.
  WEFT_NOINLINE void run_periodic() const {
    bool held = formula.held_cols > 0 && formula.held_cols % sizes.cols == 0;
    for (const Walk& input : inputs().subspan(1)) held &= input.steps.rows == 0 && input.steps.cols != 0;
    const Index joined = lesser(sizes.rows, held ? formula.held_cols / sizes.cols : sizes.cols < 8 ? 32 : 16);
    const Index length = joined * sizes.cols;
    const Index whole = sizes.rows / joined;
    for (Index plane = 0; plane < sizes.planes; ++plane) {
      Scratch scratch;
      Stream* stream = streams;
      for (const Walk& input : inputs()) {
        std::byte* first = input.at(plane, 0, 0);
        if (input.steps.rows == 0 && input.steps.cols != 0) {
          const Walk row = {std::exchange(first, scratch.take<std::byte>(length * input.size)), input.size,
                            input.steps};
          pack(first, row, {1, joined, sizes.cols}, copier(input));
        }
        *stream++ = {first, joined * input.steps.rows * input.size, input.steps.cols == 0};
      }
      formula.run(formula.state, streams, out().at(plane, 0, 0), length * out().size, whole, length);
      if (whole * joined == sizes.rows) continue;
      for (Stream& open : std::span(streams, stream)) open.data += whole * open.row_bytes;
      formula.run(formula.state, streams, out().at(plane, whole * joined, 0), 0, 1,
                  (sizes.rows - whole * joined) * sizes.cols);
    }
  }

  /// Whole planes, or whole rows, that fit a staging buffer.
  Box joined_part() const {
    if (sizes.count() <= stage_capacity) return sizes;
    if (sizes.rows * sizes.cols > stage_capacity) return {1, stage_capacity / sizes.cols / 16 * 16, sizes.cols};
    return {stage_capacity / (sizes.rows * sizes.cols), sizes.rows, sizes.cols};
  }

  /// A transposed operand uses all of each cache line only in parts that are at least a line high.
  Box part_of_plane() const {
    if (sizes.rows * sizes.cols <= stage_capacity) return {1, sizes.rows, sizes.cols};
    bool transposed = false;
    for (const Walk& walk : walks) transposed |= magnitude(walk.steps.rows) == 1 && walk.steps.cols != 0;
    const Index cols = lesser(sizes.cols, stage_capacity / (transposed ? lesser(sizes.rows, 32) : 1) / 16 * 16);
    const Index rows = stage_capacity / cols;
    return {1, rows > 16 ? rows / 16 * 16 : rows, cols};
  }

  template <class Body>
  WEFT_INLINE void for_each_part(Box most, const Body& body) const {
    for (Index plane = 0; plane < sizes.planes; plane += most.planes) {
      for (Index row = 0; row < sizes.rows; row += most.rows) {
        for (Index col = 0; col < sizes.cols; col += most.cols) {
          body(plane, row, col,
               Box{lesser(most.planes, sizes.planes - plane), lesser(most.rows, sizes.rows - row),
                   lesser(most.cols, sizes.cols - col)});
        }
      }
    }
  }

  struct Stage {
    std::byte* buffer;  ///< null if the array is used where it lies
    const std::byte* held;
    Index held_count;  ///< with `held`, names the part that is in the buffer
  };

  /// With `joins`, each part is presented as one long row.
  WEFT_INLINE void run_staged(bool joins) const {
    const Box most = joins ? joined_part() : part_of_plane();
    Scratch scratch;
    Stage* const stages = scratch.take<Stage>(std::ssize(walks));
    for (std::size_t number = 0; number < walks.size(); ++number) {
      const Walk& walk = walks[number];
      const bool in_place = joins         ? walk.is_dense(most) || walk.is_one_value()
                            : number == 0 ? walk.steps.cols == 1
                                          : walk.has_plain_rows();
      stages[number] = {in_place ? nullptr : scratch.take<std::byte>(most.count() * walk.size), nullptr, 0};
    }
    for_each_part(most, [&](Index plane, Index row, Index col, const Box& part) WEFT_INLINE_LAMBDA {
      for (std::size_t number = 1; number < walks.size(); ++number) {
        const Walk input = {walks[number].at(plane, row, col), walks[number].size, walks[number].steps};
        Stage& stage = stages[number];
        if (stage.buffer == nullptr) {
          streams[number - 1] = {input.data, input.steps.rows * input.size, input.steps.cols == 0};
          continue;
        }
        std::size_t twin = 1;  // an operand that occurs twice is staged once
        while (walks[twin].data != walks[number].data || walks[twin].size != input.size ||
               !(walks[twin].steps == input.steps))
          ++twin;
        if (twin < number) {
          streams[number - 1] = streams[twin - 1];
          continue;
        }
        const bool one_row = !joins && input.steps.rows == 0;
        const Box staged = {part.planes, one_row ? 1 : part.rows, part.cols};
        if (stage.held != input.data || stage.held_count != staged.count() || part.cols != most.cols) {
          pack(stage.buffer, input, staged, copier(input));
          stage = {stage.buffer, part.cols == most.cols ? input.data : nullptr, staged.count()};
        }
        streams[number - 1] = {stage.buffer, one_row ? 0 : part.cols * input.size, false};
      }
      std::byte* const to = out().at(plane, row, col);
      std::byte* const room = stages[0].buffer;
      formula.run(formula.state, streams, room != nullptr ? room : to,
                  (room != nullptr ? part.cols : out().steps.rows) * out().size, joins ? 1 : part.rows,
                  joins ? part.count() : part.cols);
      if (room == nullptr) return;
      copy_planes({to, out().size, out().steps}, {room, out().size, {part.rows * part.cols, part.cols, 1}}, part);
    });
  }
};

WEFT_NOINLINE inline void run_box(const Formula& formula, const Box& sizes, std::span<Walk> walks, Stream* streams) {
  BoxJob{formula, sizes.loaded(), walks, streams}.run();
}

}  // namespace weft::detail::inline WEFT_ISA
