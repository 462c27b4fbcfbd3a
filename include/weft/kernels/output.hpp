#pragma once

#include <cstddef>
#include <limits>

#include "weft/kernels/block_runner.hpp"
#include "weft/kernels/loop.hpp"
#include "weft/kernels/map.hpp"
#include "weft/kernels/target.hpp"
#include "weft/simd/memory.hpp"

namespace weft::detail::inline WEFT_ISA {

/// What a kernel does with results that it holds in registers: add some matrices, clamp and store.
template <class T>
struct Finish {
  struct Addend {
    const T* data;
    Index row_step;  ///< 0 for a bias
  };

  T* out;
  Index row_step;
  Addend addends[3];
  int addend_count;
  bool clamped;
  T low, high;

  static Finish storing(T* out, Index row_step) { return {out, row_step, {}, 0, false, 0, 0}; }

  void add(const T* data, Index step) { addends[addend_count++] = {data, step}; }

  void clamp_as(const SimpleEpilogue& simple) {
    if constexpr (std::floating_point<T>) {
      clamped = simple.clamped;
      low = static_cast<T>(simple.low);
      high = static_cast<T>(simple.high);
    }
  }

  /// Finishes a block in registers. `count` is for the last vector of each row.
  template <std::size_t Rows, std::size_t Vectors, class Count = simd::Whole>
  WEFT_INLINE void store(Index row, Index col, simd::Pack<T> (&block)[Rows][Vectors], Count count = {}) const {
    store_lines(
        row, col, block, 1, [](Index /*row_step*/) WEFT_INLINE_LAMBDA { return simd::lanes<T>; }, count);
  }

  /// The same for one vector each of a square of pixels, whose lines start `line_rows` rows apart.
  template <std::size_t Size>
  WEFT_INLINE void store_square(Index row, Index col, simd::Pack<T> (&square)[Size][Size], Index line_rows) const {
    store_lines(
        row, col, square, line_rows, [](Index step) WEFT_INLINE_LAMBDA { return step; }, simd::Whole{});
  }

  /// The same for a block in memory, of any size. Its rows may be read up to whole vectors.
  WEFT_NOINLINE void store_block(Index row, Index col, const T* block, Index step, Index rows, Index cols) const {
    const Finish finish = *this;
    for (Index r = 0; r < rows; ++r) {
      simd::for_each_vector<simd::lanes<T>>(cols, [&](Index c, auto count) WEFT_INLINE_LAMBDA {
        simd::Pack<T> pack[1][1] = {{simd::load(block + r * step + c)}};
        finish.store(row + r, col + c, pack, count);
      });
    }
  }

  template <std::size_t Lines, std::size_t Length, class Count = simd::Whole>
  WEFT_INLINE static void add_block(simd::Pack<T> (&block)[Lines][Length], const T* from, Index line_step,
                                    Index step = simd::lanes<T>, Count count = {}) {
    WEFT_UNROLL
    for (Index line = 0; line < Index{Lines}; ++line) {
      WEFT_UNROLL
      for (Index at = 0; at < Index{Length}; ++at) {
        const T* addend = from + line * line_step + at * step;
        block[line][at] =
            block[line][at] + (at + 1 == Index{Length} ? simd::load<T>(addend, count) : simd::load(addend));
      }
    }
  }

 private:
  /// `step_along(row_step)` is the distance between neighbours in a line, in a matrix of that row step.
  template <std::size_t Lines, std::size_t Length, class Step, class Count>
  WEFT_INLINE void store_lines(Index row, Index col, simd::Pack<T> (&block)[Lines][Length], Index line_rows,
                               Step step_along, Count count) const {
    for (int term = 0; term < addend_count; ++term) {
      const Index step = addends[term].row_step;
      add_block(block, addends[term].data + row * step + col, line_rows * step, step_along(step), count);
    }
    if (clamped) {
      const auto least = simd::splat(low), most = simd::splat(high);
      WEFT_UNROLL
      for (std::size_t at = 0; at < Lines * Length; ++at) {
        block[at / Length][at % Length] = simd::at_least(block[at / Length][at % Length], least);
      }
      // Each bound takes a slot from the multiplications, and ReLU has only one.
      if (high != std::numeric_limits<T>::infinity()) {
        WEFT_UNROLL
        for (std::size_t at = 0; at < Lines * Length; ++at) {
          block[at / Length][at % Length] = simd::at_most(block[at / Length][at % Length], most);
        }
      }
    }
    T* to = out + row * row_step + col;
    const Index line_step = line_rows * row_step;
    const Index step = step_along(row_step);
    WEFT_UNROLL
    for (Index line = 0; line < Index{Lines}; ++line) {
      WEFT_UNROLL
      for (Index at = 0; at < Index{Length} - 1; ++at) simd::store(to + line * line_step + at * step, block[line][at]);
      simd::store(to + line * line_step + Index{Length - 1} * step, block[line][Length - 1], count);
    }
  }
};

/// Runs the epilogue's activation on stored rows.
template <class T>
void activate(const SimpleEpilogue& simple, T* out, Index row_step, Index rows, Index cols) {
  auto* data = reinterpret_cast<std::byte*>(out);
  const Stream stored = {data, row_step * Index{sizeof(T)}, false};
  const bool dense = row_step == cols;
  simple.activation(simple.activation_state, &stored, data, stored.row_bytes, dense ? 1 : rows,
                    dense ? rows * cols : cols);
}

/// A target seen as a matrix. One of its axes is the columns; the others, in a given order, number the rows.
template <class T>
class Output {
 public:
  /// With `column_axis` past the last axis there is one column. `bias`, if any, is added to each row first.
  WEFT_NOINLINE Output(Scratch& scratch, const Target& target, const Dims& row_axes, std::size_t column_axis,
                       const T* bias = nullptr)
      : target_(target), loop_(scratch, target.out, target.epilogue.inputs), bias_(bias) {
    loop_.append_merged(target.out.shape(), row_axes);
    if (loop_.rank == 0) loop_.append_unit_axis();
    if (column_axis < target.out.rank()) {
      loop_.append(target.out.shape(), column_axis);
    } else {
      loop_.append_unit_axis();
    }
    const auto has_contiguous_rows = [&](std::size_t track) {
      return loop_.col_step(loop_.tracks[track]) == 1 || loop_.cols() == 1;
    };
    direct_ = target.simple != nullptr && loop_.rank == 2 && has_contiguous_rows(0);
    for (std::size_t term = 0; direct_ && term < target.simple->addend_count; ++term) {
      direct_ = has_contiguous_rows(1 + target.simple->addends[term]);
    }
  }

  /// Whether results go from registers straight to their place, and are done. Otherwise regions should be small.
  bool is_direct() const { return direct_ && target_.simple->activation == nullptr; }

  /// A rectangle of the matrix, or several equal ones that start `band_step` rows apart.
  struct Region {
    Index row, rows, col, cols;
    Index bands = 1;
    Index band_step = 0;
  };

  /// One thread's access.
  class Writer {
   public:
    /// No region may hold more than `capacity` elements.
    Writer(Scratch& scratch, const Output& output, Index capacity) : output_(output) {
      if (output.direct_) return;
      stage_ = scratch.take<T>(capacity);
      runner_ = new (scratch.take<BlockRunner>(1)) BlockRunner(scratch, output.loop_, output.target_.epilogue);
    }

    /// How to store a region's results, at rows and columns counted from its corner.
    Finish<T> open(const Region& region) {
      region_ = region;
      const Loop& loop = output_.loop_;
      const auto corner = [&](const Track& track) {
        return reinterpret_cast<T*>(track.data) + region.row * loop.row_step(track) + region.col;
      };
      auto finish = output_.direct_ ? Finish<T>::storing(corner(loop.tracks[0]), loop.row_step(loop.tracks[0]))
                                    : Finish<T>::storing(stage_, region.cols);
      if (output_.bias_ != nullptr) finish.add(output_.bias_ + region.col, 0);
      if (!output_.direct_) return finish;
      const SimpleEpilogue& simple = *output_.target_.simple;
      for (std::size_t term = 0; term < simple.addend_count; ++term) {
        const Track& addend = loop.tracks[1 + simple.addends[term]];
        finish.add(corner(addend), loop.row_step(addend));
      }
      finish.clamp_as(simple);
      return finish;
    }

    /// The row, for the open region's `Finish`, at which a band starts.
    Index band_row(Index band) const { return band * (output_.direct_ ? region_.band_step : region_.rows); }

    void close() {
      if (!output_.direct_) return run_epilogue();
      if (!output_.is_direct()) run_activation();
    }

   private:
    WEFT_NOINLINE void run_activation() {
      const Track& out = output_.loop_.tracks[0];
      const Index step = output_.loop_.row_step(out);
      for (Index band = 0; band < region_.bands; ++band) {
        T* corner = reinterpret_cast<T*>(out.data) + (region_.row + band_row(band)) * step + region_.col;
        activate(*output_.target_.simple, corner, step, region_.rows, region_.cols);
      }
    }

    WEFT_NOINLINE void run_epilogue() {
      const Loop& loop = output_.loop_;
      const bool adjoining = region_.band_step == region_.rows;
      const Index bands = adjoining ? 1 : region_.bands;
      const Index rows = adjoining ? region_.bands * region_.rows : region_.rows;
      Index position[max_loop_rank];
      position[loop.rank - 1] = region_.col;
      for (Index band = 0; band < bands; ++band) {
        for (Index done = 0, run = 0; done < rows; done += run) {
          loop.locate(position, 0, loop.rank - 1, region_.row + band * region_.band_step + done);
          run = lesser(rows - done, loop.rows() - position[loop.rank - 2]);
          auto* tile = reinterpret_cast<std::byte*>(stage_ + (band * rows + done) * region_.cols);
          runner_->run(position, run, region_.cols, loop.grid(loop.tracks[0], position), {tile, region_.cols, 1},
                       output_.target_.result_input);
        }
      }
    }

    const Output& output_;
    Region region_{};
    T* stage_ = nullptr;
    BlockRunner* runner_ = nullptr;
  };

 private:
  const Target& target_;
  Loop loop_;
  const T* bias_;
  bool direct_;
};

/// Passes a result that was computed whole through a target's epilogue.
WEFT_NOINLINE inline void deliver(const Target& target, const Array& result) {
  Scratch scratch;
  const std::size_t count = target.epilogue.inputs.size();
  auto* inputs = scratch.take<Array>(static_cast<Index>(count));
  for (std::size_t input = 0; input < count; ++input) {
    new (inputs + input) Array(input == target.result_input ? result : target.epilogue.inputs[input]);
  }
  map(target.out, {target.epilogue.formula, {inputs, count}, target.epilogue.type});
}

}  // namespace weft::detail::inline WEFT_ISA
