#pragma once

#include <concepts>
#include <cstddef>

#include "weft/core/parallel.hpp"
#include "weft/kernels/gemm.hpp"
#include "weft/kernels/line_taps.hpp"
#include "weft/kernels/output.hpp"
#include "weft/kernels/taps.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Pooling with vectors along the last spatial axis. A window is folded in two steps: the input lines that it covers
/// into one padded line, then along that line.
template <class T, class Fold>
class PlanePool {
 public:
  /// `input` is [N, C, spatial...], contiguous along its last axis.
  PlanePool(Scratch& scratch, const Array& input, const Window& window, bool count_padding)
      : input_(input),
        window_(window),
        across_(window.last()),
        count_padding_(count_padding),
        run_(even_block(across_.output, greater(1024, across_.span() / across_.stride), n)),
        width_(across_.phase_length(run_, n) + n),
        lines_(window.outputs() / across_.output),
        batch_(even_block(lines_, greater(1, 8192 / run_))),
        taps_(scratch.take<Tap>(across_.taps)) {
    for (Index tap = 0; tap < across_.taps; ++tap) {
      taps_[tap] = {needs_phases() ? across_.phased_offset(tap, width_) : tap * across_.dilation, 0};
    }
  }

  /// The output's rows run over [N, C, spatial...] without the last axis.
  void run(const Output<T>& output) const {
    const Dims planes = input_.shape().part(0, 2);
    const Index batches = ceil_div(lines_, batch_);
    const Index run_jobs = planes.product() * batches;
    const Index folds = across_.taps + LineTaps::most_taps(window_, window_.rank - 1) * across_.stride;
    const double cycles = 4 * product_cycles<T>(planes.product(), window_.outputs(), folds);
    parallel_for(ceil_div(across_.output, run_) * run_jobs, cycles, [&](Index begin, Index end) {
      Scratch scratch;
      Work work = {{scratch, window_, input_.strides().begin() + 2},
                   scratch.take<T>(depth * line_size()),
                   scratch.take<T>(width_ * across_.phases()),
                   scratch.take<T>(run_)};
      typename Output<T>::Writer writer(scratch, output, batch_ * run_);
      work.lines.go_to(begin % batches * batch_);
      for (Index job = begin; job < end; ++job) {
        const Index first = job / run_jobs * run_;
        const Index plane = job % run_jobs / batches;
        const Index line = job % batches * batch_;
        const Index height = lesser(batch_, lines_ - line);
        if (job == begin || job % run_jobs == 0) start_run(work, first);
        const Index cols = lesser(run_, across_.output - first);
        pool_lines(work, offset_at(input_, planes, window_.rank, plane), height, first, cols,
                   writer.open({plane * lines_ + line, height, first, cols}));
        writer.close();
      }
    });
  }

 private:
  static constexpr Index n = simd::lanes<T>;
  static constexpr bool averages = std::same_as<Fold, AverageFold>;
  /// The second step runs some lines behind the first, or its shifted loads would wait for the stores.
  static constexpr Index depth = 4;

  struct Work {
    LineTaps lines;
    T* folded;  ///< a ring of `depth` lines
    T* phases;
    T* counts;  ///< of each output's taps along the line
  };

  bool needs_phases() const { return across_.stride > 2; }
  /// With a vector to spare, so that the input's part can start on a whole one.
  Index line_size() const { return width_ * across_.stride + n; }

  /// Lays the padding, which then stays while the run of outputs does.
  void start_run(Work& work, Index first) const {
    const auto identity = simd::splat(Fold::template identity<T>);
    for (Index at = 0; at < depth * line_size(); at += n) simd::store(work.folded + at, identity);
    for (Index out = 0; averages && out < run_; ++out) {
      work.counts[out] = static_cast<T>(greater(1, counted_taps(across_, first + out, count_padding_)));
    }
  }

  WEFT_NOINLINE void pool_lines(Work& work, Index plane, Index height, Index first, Index cols,
                                const Finish<T> finish) const {
    const Index start = across_.position(first, 0);
    const Index skipped = greater(0, -start);
    const Index length = lesser(across_.reach(cols), across_.input - start) - skipped;
    const Index size = line_size();
    T* ring = work.folded + (round_up(skipped, n) - skipped);
    T line_counts[depth] = {};
    for (Index line = 0; line < height + depth - 1; ++line) {
      if (line < height) {
        const auto lines = TapList<T>{work.lines.taps(), work.lines.count(), nullptr};
        const auto keep = Finish<T>::storing(ring + line % depth * size + skipped, 0);
        fold_lanes_of<Fold, Lanes::line>(
            input_.as<const T>(), plane + work.lines.origin() + start + skipped, 0, lines, length,
            [&](Index at, auto& totals, auto count) WEFT_INLINE_LAMBDA { keep.store(0, at, totals, count); });
        if constexpr (averages)
          line_counts[line % depth] = static_cast<T>(greater(1, work.lines.counted(count_padding_)));
        work.lines.next();
      }
      const Index row = line - (depth - 1);
      if (row >= 0) fold_along(work, ring + row % depth * size, line_counts[row % depth], cols, finish, row);
    }
  }

  WEFT_INLINE void fold_along(const Work& work, const T* line, T line_count, Index cols, const Finish<T>& finish,
                              Index row) const {
    const TapList<T> list = {taps_, across_.taps, nullptr};
    const auto store = [&](Index at, auto& totals, auto count) WEFT_INLINE_LAMBDA {
      if constexpr (averages) {
        change_block(totals, [&](auto total, Index lane) WEFT_INLINE_LAMBDA {
          return total / (simd::load(work.counts + at + lane) * simd::splat(line_count));
        });
      }
      finish.store(row, at, totals, count);
    };
    if (across_.stride == 2) return fold_lanes_of<Fold, Lanes::line_by_twos>(line, 0, 0, list, cols, store);
    for (Index phase = 0; needs_phases() && phase < across_.phases(); ++phase) {
      copy_block<T>({work.phases + phase * width_, 0, 1}, {line + across_.phase_start(phase), 0, across_.stride}, 1,
                    width_ - n);
    }
    fold_lanes_of<Fold, Lanes::line>(needs_phases() ? work.phases : line, 0, 0, list, cols, store);
  }

  const Array& input_;
  const Window& window_;
  const WindowAxis& across_;
  bool count_padding_;
  Index run_;    ///< outputs of one line in a job, in whole vectors
  Index width_;  ///< of one phase of a folded line
  Index lines_;  ///< in a plane
  Index batch_;  ///< lines in a job
  Tap* taps_;    ///< along the line
};

}  // namespace weft::detail::inline WEFT_ISA
