#pragma once

#include <cstddef>
#include <new>
#include <span>

#include "weft/core/overlap.hpp"
#include "weft/eval/row_steps.hpp"
#include "weft/eval/row_worker.hpp"

// Row fusion at run time. The loops and reductions of one assignment are recorded as steps, and all of them then run on
// one block of rows before the next, so that what passes between them stays in cache.

namespace weft::detail::inline WEFT_ISA {

class RowProgram {
 public:
  const RowBlocks blocks;

  explicit RowProgram(const RowBlocks& cut) : blocks(cut) {}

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

  /// `out` has the destination's shape. `last_loop` is null, or a RowLoop for the last step.
  WEFT_NOINLINE void run(const Array& out, Formula::Run last_loop) {
    last_->out = out;
    const auto run_blocks = [&](Index begin, Index end) {
      Scratch scratch;
      RowWorker worker(scratch, blocks, first_, last_loop);
      for (Index block = begin; block < end; ++block) worker.run(block);
    };
    // With fewer blocks than threads, it is better that each step shares its own work.
    parallel_for(blocks.count(), blocks.count() < threads_for(cycles_) ? 0 : cycles_, run_blocks);
  }

 private:
  RowStep* first_ = nullptr;
  RowStep* last_ = nullptr;
  double cycles_ = 0;
};

}  // namespace weft::detail::inline WEFT_ISA
