#pragma once

#include <cstddef>

#include "weft/core/array.hpp"
#include "weft/core/parallel.hpp"
#include "weft/kernels/block_runner.hpp"
#include "weft/kernels/loop.hpp"
#include "weft/kernels/source.hpp"

namespace weft::detail::inline WEFT_ISA {

/// What a reduction does to one block. States are opaque, `state_bytes` for each output.
struct Reducer {
  /// Makes a state from each row, or each column. `first` is the block's position along the reduced axis.
  using Fold = void (*)(const Grid<std::byte>& block, Index rows, Index cols, Index first, std::byte* states);

  Fold fold_each_row;
  Fold fold_each_column;
  void (*combine)(std::byte* states, const std::byte* later_states, Index count);
  /// Stores results `step` elements apart. `terms` values went into each.
  void (*finish)(std::byte* out, Index step, std::byte* states, Index count, Index terms);
  Index state_bytes;
  Index short_row;  ///< `fold_each_row` fills its vectors even with rows this short
  /// Whether `finish` only copies. Then the two folds write nothing past their states, which may be the results' place.
  bool states_are_results = false;
};

/// Cuts a reduction into blocks and combines them pairwise, in a tree that depends on the shapes and layouts alone.
class ReductionPlan {
 public:
  /// `out` has the rank of `shape`, with extent 1 on the reduced axes. `shape` is not empty.
  ReductionPlan(Scratch& scratch, const Array& out, const Dims& shape, const Source& source, const Reducer& reducer)
      : source_(source), reducer_(reducer), loop_(scratch, out, source.inputs), terms_(shape.product() / out.count()) {
    loop_.append_merged(shape, reading_order(shape, source));
    join_short_rows();
    arrange_axes();
    choose_blocks();
  }

  WEFT_NOINLINE void run() const {
    const double cycles = static_cast<double>(loop_.count(loop_.rank) * joined_) * source_.formula.cycles / 2;
    const int threads = threads_for(cycles);
    if (threads > 1 && jobs_ < 4 * threads && blocks_ > 1) return run_sharing_each_job(cycles);
    const bool in_results =
        blocks_ == 1 && reducer_.states_are_results && loop_.tracks[0].steps[kept_] == 1 && variant_ == nullptr;
    parallel_for(jobs_, cycles, [&](Index begin, Index end) {
      Scratch scratch;
      Worker worker(scratch, *this);
      std::byte* states = take_states(scratch, tree_depth());
      for (Index job = begin; job < end; ++job) {
        worker.start(job);
        worker.fold(0, blocks_, in_results ? worker.results() : states);
        if (!in_results) worker.finish(states);
      }
    });
  }

 private:
  /// The subtrees that threads share when there are few outputs.
  static constexpr Index most_branches = 64;

  /// Where the tracks keep their steps along a joined axis.
  static constexpr std::size_t joined_axis = max_loop_rank - 1;

  /// Folds the blocks of one job: a run of neighbouring outputs.
  class Worker {
   public:
    Worker(Scratch& scratch, const ReductionPlan& plan)
        : plan_(plan),
          loop_(plan.loop_),
          runner_(scratch, loop_, plan.source_),
          fetched_(scratch.take<std::byte>(plan.fetched_bytes())) {}

    void start(Index job) {
      position_[plan_.kept_] = take_digit(job, plan_.kept_runs_) * plan_.width_;
      loop_.locate(position_, 0, plan_.outer_kept_, job);
      width_ = lesser(plan_.width_, loop_.extents[plan_.kept_] - position_[plan_.kept_]);
    }

    /// Each level of the recursion uses one more set of states after `states`.
    WEFT_NOINLINE void fold(Index first, Index last, std::byte* states) {
      if (last - first == 1) return fold_block(first, states);
      const Index middle = first + (last - first) / 2;
      std::byte* later = states + plan_.states_bytes();
      fold(first, middle, states);
      fold(middle, last, later);
      combine(states, later);
    }

    void combine(std::byte* states, const std::byte* later) const { plan_.reducer_.combine(states, later, width_); }

    std::byte* results() const { return loop_.grid(loop_.tracks[0], position_).data; }

    void finish(std::byte* states) const {
      plan_.reducer_.finish(results(), loop_.tracks[0].steps[plan_.kept_], states, width_, plan_.terms_);
    }

   private:
    void fold_block(Index block, std::byte* states) {
      const Index first = position_[plan_.reduced_] = take_digit(block, plan_.reduced_runs_) * plan_.depth_;
      loop_.locate(position_, plan_.outer_kept_, loop_.rank - 2, block);
      const Index depth = lesser(plan_.depth_, loop_.extents[plan_.reduced_] - first);
      const bool along_rows = plan_.reduced_ > plan_.kept_;
      if (plan_.variant_ != nullptr) {
        runner_.run_on_rows(plan_.variant_, position_, along_rows ? width_ : depth, along_rows ? depth : width_,
                            states);
      } else if (along_rows) {
        plan_.reducer_.fold_each_row(fetch(width_, depth), width_, depth * plan_.joined_, first, states);
      } else {
        plan_.reducer_.fold_each_column(fetch(depth, width_), depth, width_, first, states);
      }
    }

    /// The block with contiguous rows: where it lies if it can be read there, else computed into a buffer.
    Grid<std::byte> fetch(Index rows, Index cols) {
      if (plan_.in_place_) return loop_.grid(loop_.tracks[1], position_);
      const Index joined = plan_.joined_;
      runner_.open(position_, loop_.rank - 2, loop_.rank - 1, joined > 1 ? joined_axis : loop_.rank - 1);
      runner_.run_into(fetched_, {cols * joined, joined, 1}, {rows, cols, joined});
      return {fetched_, cols * joined, 1};
    }

    const ReductionPlan& plan_;
    const Loop& loop_;
    BlockRunner runner_;
    std::byte* fetched_;
    Index position_[max_loop_rank] = {};
    Index width_ = 0;
  };

  /// The order in which the largest input lies in memory.
  static Dims reading_order(const Dims& shape, const Source& source) {
    for (const Array& input : source.inputs) {
      if (input.shape() == shape) return memory_order(input.layout);
    }
    return natural_order(shape.size());
  }

  bool is_reduced(std::size_t axis) const { return loop_.tracks[0].steps[axis] == 0; }

  /// Two reduced axes that do not merge would make a block of each short row. The inner one leaves the loop instead,
  /// and each block takes all of it.
  void join_short_rows() {
    if (loop_.rank < 2 || !is_reduced(loop_.rank - 1) || !is_reduced(loop_.rank - 2) || loop_.cols() > 256) return;
    joined_ = loop_.cols();
    for (Track& track : loop_.tracks) track.steps[joined_axis] = loop_.col_step(track);
    --loop_.rank;
  }

  /// Brings the innermost axis of one kind among the first `axes` to the end, or appends one of extent 1.
  void expose(bool reduced, std::size_t axes) {
    for (std::size_t axis = axes; axis-- > 0;) {
      if (is_reduced(axis) == reduced) return loop_.make_innermost(axis);
    }
    loop_.append_unit_axis();
  }

  /// Orders the axes: outer kept ones, outer reduced ones, then one of each kind as the rows and the columns.
  void arrange_axes() {
    if (loop_.rank == 0) loop_.append_unit_axis();
    bool columns_reduced = is_reduced(loop_.rank - 1);
    expose(!columns_reduced, loop_.rank - 1);
    // Columns are what fills the vectors, so a very short contiguous axis is worth transposing away.
    const Index contiguous = loop_.rows();
    const bool folds_well = joined_ > 1 || (columns_reduced && contiguous <= reducer_.short_row);
    if (contiguous < simd::lanes<float> / 2 && loop_.cols() > contiguous && !folds_well) {
      columns_reduced = !columns_reduced;
    } else {
      loop_.swap_axes(loop_.rank - 2, loop_.rank - 1);
    }
    reduced_ = loop_.rank - (columns_reduced ? 1 : 2);
    kept_ = loop_.rank - (columns_reduced ? 2 : 1);
    for (std::size_t axis = 0; axis + 2 < loop_.rank; ++axis) {
      if (!is_reduced(axis)) loop_.swap_axes(axis, outer_kept_++);
    }
  }

  /// Blocks are small enough that no lane adds more than 64 values in sequence, which bounds the rounding error.
  void choose_blocks() {
    const Index kept = loop_.extents[kept_];
    const Index reduced = loop_.extents[reduced_];
    in_place_ =
        source_.formula.run == nullptr && joined_ == 1 && (loop_.col_step(loop_.tracks[1]) == 1 || loop_.cols() == 1);
    // The totals of narrow columns would wait for their own stores.
    bool streams = joined_ == 1 && loop_.cols() >= (reduced_ > kept_ ? 1 : 2) * simd::lanes<float>;
    for (const Track& input : loop_.tracks.subspan(1))
      streams &= loop_.col_step(input) == 1 || loop_.col_step(input) == 0;
    if (streams) variant_ = reduced_ > kept_ ? source_.fold_each_row : source_.fold_each_column;
    const Index room = is_fetched() ? stage_capacity : 65536;
    width_ = kept;
    depth_ = reduced;
    if (reduced_ < kept_) {
      if (kept > 256) width_ = lesser(kept, is_fetched() ? room / lesser(reduced, 8) / 64 * 64 : 1024);
      depth_ = lesser(reduced, variant_ != nullptr ? 64 : 256);
      if (width_ * depth_ > room) depth_ = room / width_;
    } else if (kept * reduced * joined_ > stage_capacity) {
      // Rows that are interleaved in memory go together, so that each cache line is fetched once.
      const bool interleaved = kept <= 8 && !source_.inputs.empty() && magnitude(loop_.row_step(loop_.tracks[1])) == 1;
      depth_ = lesser(reduced, joined_ > 1 ? room / joined_ : room / (interleaved ? kept : 1) / 64 * 64);
      const Index fitting = lesser(room / (depth_ * joined_), 2048);
      width_ = lesser(kept, fitting > 64 ? fitting / 64 * 64 : fitting);
    }
    kept_runs_ = width_ == kept ? 1 : ceil_div(kept, width_);
    reduced_runs_ = depth_ == reduced ? 1 : ceil_div(reduced, depth_);
    jobs_ = loop_.count(outer_kept_) * kept_runs_;
    blocks_ = reduced_runs_;
    for (std::size_t axis = outer_kept_; axis + 2 < loop_.rank; ++axis) blocks_ *= loop_.extents[axis];
  }

  bool is_fetched() const { return !in_place_ && variant_ == nullptr; }
  Index fetched_bytes() const {
    return is_fetched() ? width_ * depth_ * joined_ * static_cast<Index>(size_of(source_.type)) : 0;
  }
  Index states_bytes() const { return round_up(width_ * reducer_.state_bytes, cache_line); }
  Index tree_depth() const { return 1 + static_cast<Index>(std::bit_width(static_cast<std::size_t>(blocks_))); }
  std::byte* take_states(Scratch& scratch, Index sets) const { return scratch.take<std::byte>(sets * states_bytes()); }

  /// The first block of a branch, by the same halving that `fold` does.
  Index branch_start(Index branch, Index branches) const {
    Index first = 0;
    Index last = blocks_;
    for (Index bit = branches / 2; bit > 0; bit /= 2) ((branch & bit) != 0 ? first : last) = first + (last - first) / 2;
    return branch == branches ? blocks_ : first;
  }

  void run_sharing_each_job(double cycles) const {
    const auto branches = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(lesser(blocks_, most_branches))));
    Scratch scratch;
    std::byte* results = take_states(scratch, jobs_ * branches);
    const auto result = [&](Index number) { return results + number * states_bytes(); };
    parallel_for(jobs_ * branches, cycles, [&](Index begin, Index end) {
      Scratch local;
      Worker worker(local, *this);
      std::byte* states = take_states(local, tree_depth());
      for (Index number = begin; number < end; ++number) {
        worker.start(number / branches);
        worker.fold(branch_start(number % branches, branches), branch_start(number % branches + 1, branches), states);
        __builtin_memcpy(result(number), states, static_cast<std::size_t>(states_bytes()));
      }
    });
    Worker worker(scratch, *this);
    for (Index job = 0; job < jobs_; ++job) {
      worker.start(job);
      for (Index gap = 1; gap < branches; gap *= 2) {
        for (Index at = job * branches; at < (job + 1) * branches; at += 2 * gap)
          worker.combine(result(at), result(at + gap));
      }
      worker.finish(result(job * branches));
    }
  }

  const Source& source_;
  const Reducer& reducer_;
  Loop loop_;
  Index terms_;
  std::size_t outer_kept_ = 0;  ///< how many of the outer axes are kept
  std::size_t kept_ = 0;        ///< the kept one of the last two axes
  std::size_t reduced_ = 0;     ///< the other
  Index width_ = 0;             ///< outputs in a job
  Index depth_ = 0;             ///< terms of each in a block
  Index joined_ = 1;            ///< the extent of the axis that has left the loop
  Index kept_runs_ = 0;         ///< jobs along the kept axis
  Index reduced_runs_ = 0;      ///< blocks along the other
  bool in_place_ = false;
  Formula::Run variant_ = nullptr;  ///< of the formula, which folds as it computes
  Index jobs_ = 0;
  Index blocks_ = 0;  ///< in each job
};

}  // namespace weft::detail::inline WEFT_ISA
