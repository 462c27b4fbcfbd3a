#pragma once

#include <cstddef>
#include <new>
#include <span>

#include "weft/eval/row_steps.hpp"
#include "weft/kernels/map.hpp"
#include "weft/rewrite/align_ranks.hpp"

namespace weft::detail::inline WEFT_ISA {

/// One thread's copy of the steps of row fusion, whose arrays it moves from block to block.
class RowWorker {
 public:
  /// The last step writes the destination. Each other writes an unbacked row-major array, which later ones read.
  RowWorker(Scratch& scratch, const RowBlocks& blocks, const RowStep* first, Formula::Run last_loop) : blocks_(blocks) {
    Index arrays = 0;
    for (const RowStep* step = first; step != nullptr; step = step->next) {
      arrays += 1 + static_cast<Index>(step->source.inputs.size());
    }
    end_ = steps_ = scratch.take<Step>(arrays);
    arrays_ = scratch.take<Array>(arrays);
    cursors_ = scratch.take<Cursor>(arrays);
    for (const RowStep* step = first; step != nullptr; step = step->next) add_step(scratch, *step);
    Step& last = end_[-1];
    if (last_loop != nullptr && last.streams != nullptr) last.source.formula.run = last_loop;
  }

  void run(Index block) {
    const Index rows = move_to(block);
    for (Step& step : std::span(steps_, end_)) {
      if (step.streams != nullptr) {
        run_streams(step, rows);
      } else if (step.recorded->reduction == nullptr) {
        map(step.arrays[0], step.source);
      } else {
        step.shape[blocks_.axis] = rows;
        step.recorded->reduction->run(step.recorded->op, step.arrays[0], step.shape, step.source);
      }
    }
  }

 private:
  struct Step {
    const RowStep* recorded;
    Array* arrays;  ///< the output, then the inputs
    Source source;
    Dims shape;
    std::byte* buffer;
    // These are set if the step can run with no planning, which would take a third of its time.
    Stream* streams = nullptr;
    Index out_row_bytes = 0;
  };

  struct Cursor {
    std::byte* start;
    Index* rows;  ///< the extent that follows the block's, unless the array is broadcast along it
    Index byte_steps[max_rank];
  };

  void add_step(Scratch& scratch, const RowStep& recorded) {
    const std::span<const Array> inputs = recorded.source.inputs;
    Step& step = *new (end_) Step{&recorded, arrays_ + count_, recorded.source, recorded.shape, nullptr};
    step.source.inputs = {step.arrays + 1, inputs.size()};
    for (std::size_t axis = 0; axis < blocks_.axis; ++axis) step.shape[axis] = 1;
    if (recorded.next != nullptr) {
      const Index row_bytes = blocks_.row_length(recorded.out.shape()) * recorded.out.element_size();
      const Index state_bytes = recorded.reduction != nullptr ? recorded.reduction->reducer->state_bytes : 0;
      step.buffer = scratch.take<std::byte>(blocks_.rows * greater(row_bytes, state_bytes));
    }
    add_array(recorded.out, step.buffer);
    for (const Array& input : inputs) {
      std::byte* buffer = nullptr;
      for (const Step& earlier : std::span(steps_, end_)) {
        if (earlier.recorded->out.data == input.data) buffer = earlier.buffer;
      }
      add_array(with_rank(input, step.shape.size()), buffer);
    }
    if (can_stream(step)) open_streams(scratch, step);
    ++end_;
  }

  /// With a buffer, the array stays there.
  void add_array(const Array& whole, std::byte* buffer) {
    const std::size_t axis = blocks_.axis;
    Array& part = *new (arrays_ + count_) Array{nullptr, whole.type, whole.layout, nullptr};
    Cursor& cursor = cursors_[count_++];
    cursor.start = buffer != nullptr ? buffer : whole.data;
    cursor.rows = whole.shape()[axis] == 1 ? nullptr : &part.layout.shape[axis];
    for (std::size_t outer = 0; outer <= axis; ++outer) {
      const Index step = buffer != nullptr ? 0 : whole.layout.broadcast_stride(outer, whole.rank());
      cursor.byte_steps[outer] = step * whole.element_size();
      part.layout.shape[outer] = 1;
    }
  }

  /// The number of rows in that block.
  Index move_to(Index block) {
    const std::size_t axis = blocks_.axis;
    const Dims& outer = blocks_.outer;
    Index position[max_rank];
    for (std::size_t at = axis; at > 0; --at) {
      const Index extent = at == axis ? ceil_div(outer[at], blocks_.rows) : outer[at];
      position[at] = block % extent;
      block /= extent;
    }
    position[0] = block;
    position[axis] *= blocks_.rows;
    const Index rows = lesser(blocks_.rows, outer[axis] - position[axis]);
    for (Index array = 0; array < count_; ++array) {
      const Cursor& cursor = cursors_[array];
      Index offset = 0;
      for (std::size_t moved = 0; moved <= axis; ++moved) offset += position[moved] * cursor.byte_steps[moved];
      arrays_[array].data = cursor.start + offset;
      if (cursor.rows != nullptr) *cursor.rows = rows;
    }
    return rows;
  }

  /// Whether a block is a matrix whose rows, or whose one column, the step can read and write as they lie.
  bool can_stream(const Step& step) const {
    const Array& out = step.arrays[0];
    const Source& source = step.source;
    const Index cols = step.shape.back();
    if (step.shape.size() != blocks_.axis + 2) return false;
    const bool reduces = step.recorded->reduction != nullptr;
    const std::size_t along = cols == 1 ? blocks_.axis : blocks_.axis + 1;
    bool streams = out.strides()[reduces ? blocks_.axis : along] == 1;
    for (const Array& input : source.inputs) {
      const Index stride = input.strides()[along];
      streams &= stride == 1 || (stride == 0 && source.formula.run != nullptr);
    }
    if (!reduces) return streams && source.formula.run != nullptr && (cols == 1 || cols >= 4 * simd::lanes<float>);
    // Longer rows are summed in blocks, which bounds the rounding error.
    return streams && step.buffer != nullptr && step.recorded->reduction->finish_in_place != nullptr &&
           (source.formula.run == nullptr || source.fold_each_row != nullptr) && blocks_.row_length(out.shape()) == 1 &&
           cols >= simd::lanes<float> && cols <= 65536;
  }

  void open_streams(Scratch& scratch, Step& step) const {
    const std::size_t along = step.shape.back() == 1 ? blocks_.axis : blocks_.axis + 1;
    const auto row_bytes = [&](const Array& array) { return array.strides()[blocks_.axis] * array.element_size(); };
    Stream* stream = step.streams = scratch.take<Stream>(static_cast<Index>(step.source.inputs.size()) + 1);
    for (const Array& input : step.source.inputs) *stream++ = {nullptr, row_bytes(input), input.strides()[along] == 0};
    step.out_row_bytes = row_bytes(step.arrays[0]);
  }

  void run_streams(const Step& step, Index rows) const {
    const Source& source = step.source;
    const Formula& formula = source.formula;
    const ReductionCalls* reduction = step.recorded->reduction;
    const Index cols = step.shape.back();
    std::byte* out = step.arrays[0].data;
    for (std::size_t input = 0; input < source.inputs.size(); ++input)
      step.streams[input].data = source.inputs[input].data;
    if (reduction == nullptr) {
      return formula.run(formula.state, step.streams, out, step.out_row_bytes, cols == 1 ? 1 : rows,
                         cols == 1 ? rows : cols);
    }
    const Reducer& reducer = *reduction->reducer;
    if (formula.run != nullptr) {
      source.fold_each_row(formula.state, step.streams, out, reducer.state_bytes, rows, cols);
    } else {
      const Array& input = source.inputs[0];
      reducer.fold_each_row({input.data, input.strides()[blocks_.axis], 1}, rows, cols, 0, out);
    }
    reduction->finish_in_place(step.recorded->op, out, rows, cols);
  }

  const RowBlocks& blocks_;
  Step* steps_;
  Step* end_;
  Array* arrays_;
  Cursor* cursors_;
  Index count_ = 0;  ///< of the arrays
};

}  // namespace weft::detail::inline WEFT_ISA
