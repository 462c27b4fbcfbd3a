#pragma once

#include <cstddef>
#include <new>
#include <span>

#include "weft/core/overlap.hpp"
#include "weft/kernels/map.hpp"
#include "weft/rewrite/align_ranks.hpp"

// Row fusion at run time. The loops and reductions of one assignment are recorded as steps, and all of them then run on
// one block of rows before the next, so that what passes between them stays in cache.

namespace weft::detail::inline WEFT_ISA {

/// Writes a source of some shape to `out`: as it is, or through a reduction.
struct RowStep {
  using Reduce = void (*)(const void* op, const Array& out, const Dims& shape, const Source& source);

  Array out;
  Dims shape;
  Source source;
  Reduce reduce = nullptr;
  const void* op = nullptr;
  RowStep* next = nullptr;
};

class RowProgram {
 public:
  /// Of the widest array. A few blocks fit L2, and each is long enough to hide the planning of its steps.
  static constexpr Index block_bytes = 32 * 1024;

  /// No step reduces the first `leading` axes of `widest`, the largest shape of any. Blocks depend on shapes alone.
  RowProgram(const Dims& widest, std::size_t leading, Index element_size) : axis_(leading - 1), block_(widest) {
    const auto slice_bytes = [&] { return greater(1, widest.part(axis_ + 1, widest.size()).product()) * element_size; };
    while (axis_ > 0 && slice_bytes() * widest[axis_] <= block_bytes) --axis_;
    outer_ = widest.part(0, axis_ + 1);
    const Index fitting = greater(1, block_bytes / slice_bytes());
    rows_ = even_block(greater(1, outer_.back()), fitting, fitting >= 16 ? 16 : 1);
    for (std::size_t axis = 0; axis <= axis_; ++axis) block_[axis] = axis == axis_ ? rows_ : 1;
  }

  Index blocks() const { return outer_.part(0, axis_).product() * ceil_div(outer_.back(), rows_); }
  const Dims& block_shape() const { return block_; }

  /// Whether an array of this shape has a part for each block.
  bool covers(const Dims& shape) const { return shape.size() > axis_ && shape.part(0, axis_ + 1) == outer_; }

  /// The last step writes the destination. Each other writes an unbacked row-major array, which later ones read.
  /// The step's formula must outlive the program.
  WEFT_NOINLINE void add(Scratch& scratch, const RowStep& step) {
    const std::span<const Array> given = step.source.inputs;
    auto* inputs = scratch.take<Array>(static_cast<Index>(given.size()));
    for (std::size_t input = 0; input < given.size(); ++input) new (inputs + input) Array(given[input]);
    auto* kept = new (scratch.take<RowStep>(1)) RowStep(step);
    kept->source.inputs = {inputs, given.size()};
    (last_ == nullptr ? first_ : last_->next) = kept;
    last_ = kept;
    steps_ += 1;
    arrays_ += 1 + static_cast<Index>(given.size());
    cycles_ += static_cast<double>(step.shape.product()) * step.source.formula.cycles;
  }

  /// Whether writing one block could change what a later block reads.
  bool overwrites_input() const {
    const Array& out = last_->out;
    bool overwrites = false;
    for (const RowStep* step = first_; step != nullptr; step = step->next) {
      for (const Array& input : step->source.inputs) {
        const bool in_place = step->shape.size() == out.rank() && input.shape() == out.shape();
        overwrites |= may_overlap(out, input) && !(in_place && same_elements(out, input));
      }
    }
    return overwrites;
  }

  /// `out` has the destination's shape.
  WEFT_NOINLINE void run(const Array& out) {
    last_->out = out;
    const auto run_blocks = [&](Index begin, Index end) {
      Scratch scratch;
      Worker worker(scratch, *this);
      for (Index block = begin; block < end; ++block) worker.run(block);
    };
    // With fewer blocks than threads, it is better that each step shares its own work.
    parallel_for(blocks(), blocks() < threads_for(cycles_) ? 0 : cycles_, run_blocks);
  }

 private:
  /// One thread's copy of the steps, whose arrays it moves from block to block.
  class Worker {
   public:
    Worker(Scratch& scratch, const RowProgram& program)
        : program_(program),
          steps_(scratch.take<Step>(program.steps_)),
          arrays_(scratch.take<Array>(program.arrays_)),
          cursors_(scratch.take<Cursor>(program.arrays_)) {
      Step* own = steps_;
      for (const RowStep* step = program.first_; step != nullptr; step = step->next, ++own) {
        // A loop drops the outer axes, which a reduction keeps because its operator counts them.
        const std::size_t dropped = step->reduce == nullptr ? program.axis_ : 0;
        new (own) Step{step, arrays_ + count_, step->shape, nullptr};
        for (std::size_t axis = 0; axis < program.axis_; ++axis) own->shape[axis] = 1;
        if (step != program.last_) {
          const Index row = step->out.shape().part(program.axis_ + 1, step->out.rank()).product();
          own->buffer = scratch.take<std::byte>(program.rows_ * row * step->out.element_size());
        }
        add(step->out, own->buffer, dropped);
        for (const Array& input : step->source.inputs) {
          std::byte* buffer = nullptr;
          for (const Step* earlier = steps_; earlier != own; ++earlier) {
            if (earlier->recorded->out.data == input.data) buffer = earlier->buffer;
          }
          add(with_rank(input, step->shape.size()), buffer, dropped);
        }
      }
    }

    void run(Index block) {
      const std::size_t axis = program_.axis_;
      const Dims& outer = program_.outer_;
      const Index runs = ceil_div(outer.back(), program_.rows_);
      Index position[max_rank];
      position[axis] = block % runs * program_.rows_;
      block /= runs;
      for (std::size_t before = axis; before-- > 0; block /= outer[before]) position[before] = block % outer[before];
      const Index rows = lesser(program_.rows_, outer.back() - position[axis]);
      for (Index array = 0; array < count_; ++array) {
        const Cursor& cursor = cursors_[array];
        Index offset = 0;
        for (std::size_t moved = 0; moved <= axis; ++moved) offset += position[moved] * cursor.byte_steps[moved];
        arrays_[array].data = cursor.start + offset;
        if (cursor.rows != nullptr) *cursor.rows = rows;
      }
      for (Step& step : std::span(steps_, static_cast<std::size_t>(program_.steps_))) {
        Source source = step.recorded->source;
        source.inputs = {step.arrays + 1, source.inputs.size()};
        step.shape[axis] = rows;
        if (step.recorded->reduce == nullptr) {
          map(step.arrays[0], source);
        } else {
          step.recorded->reduce(step.recorded->op, step.arrays[0], step.shape, source);
        }
      }
    }

   private:
    struct Step {
      const RowStep* recorded;
      Array* arrays;  ///< the output, then the inputs
      Dims shape;
      std::byte* buffer;
    };

    struct Cursor {
      std::byte* start;
      Index* rows;  ///< the extent that follows the block's, if the array is not broadcast along it
      Index byte_steps[max_rank];
    };

    /// With a buffer, the array stays there.
    void add(const Array& whole, std::byte* buffer, std::size_t dropped) {
      const std::size_t axis = program_.axis_;
      const Layout layout =
          Layout::unchecked(whole.shape().part(dropped, whole.rank()), whole.strides().part(dropped, whole.rank()));
      Array& part = *new (arrays_ + count_) Array{nullptr, whole.type, layout, nullptr};
      Cursor& cursor = cursors_[count_++];
      cursor.start = buffer != nullptr ? buffer : whole.data;
      cursor.rows = whole.shape()[axis] == 1 ? nullptr : &part.layout.shape[axis - dropped];
      for (std::size_t outer = 0; outer <= axis; ++outer) {
        const Index step = buffer != nullptr ? 0 : whole.layout.broadcast_stride(outer, whole.rank());
        cursor.byte_steps[outer] = step * whole.element_size();
        if (outer >= dropped && outer < axis) part.layout.shape[outer] = 1;
      }
    }

    const RowProgram& program_;
    Step* steps_;
    Array* arrays_;
    Cursor* cursors_;
    Index count_ = 0;
  };

  std::size_t axis_;  ///< a block is `rows_` positions along this axis, and one along each before it
  Dims block_;
  Dims outer_;  ///< the extents up to that axis
  Index rows_ = 0;
  RowStep* first_ = nullptr;
  RowStep* last_ = nullptr;
  Index steps_ = 0;
  Index arrays_ = 0;
  double cycles_ = 0;
};

}  // namespace weft::detail::inline WEFT_ISA
