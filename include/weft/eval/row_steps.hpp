#pragma once

#include <cstddef>

#include "weft/core/array.hpp"
#include "weft/kernels/reduce.hpp"
#include "weft/kernels/source.hpp"

// What row fusion runs, and the blocks that it runs it on.

namespace weft::detail::inline WEFT_ISA {

/// A reduction's operator, without its type.
struct ReductionCalls {
  void (*run)(const void* op, const Array& out, const Dims& shape, const Source& source);
  const Reducer* reducer;
  /// Turns the states of `count` rows into their results, where they lie. Null if the reducer cannot.
  void (*finish_in_place)(const void* op, std::byte* states, Index count, Index terms);
};

template <class Op, class Input>
struct ReductionOf {
  using Rule = decltype(Op::rule);

  static void run(const void* op, const Array& out, const Dims& shape, const Source& source) {
    static_cast<const Op*>(op)->template run<Input>(out, shape, source);
  }

  static constexpr bool is_spread = requires(const Op& op, Input* results) { op.rule.finish(results, 0, 0); };

  /// The states of a fold are its totals, and those of a spread start with its deviations. They lie in whole vectors.
  /// The next step waits for these results, and would wait longer for a partial vector that was stored or gathered.
  static void finish_in_place([[maybe_unused]] const void* op, std::byte* states, Index count, Index terms) {
    [[maybe_unused]] auto* results = reinterpret_cast<Input*>(states);
    if constexpr (is_spread) {
      static_cast<const Op*>(op)->rule.finish(results, round_up(count, simd::lanes<Input>), terms);
    } else if constexpr (Rule::averages) {
      const auto divide = [=]<std::size_t N>() WEFT_INLINE_LAMBDA {
        const auto divisor = simd::splat<Input, N>(static_cast<Input>(terms));
        for (Index at = 0; at < count; at += N) simd::store(results + at, simd::load<Input, N>(results + at) / divisor);
      };
      count < simd::lanes<Input> ? divide.template operator()<1>() : divide.template operator()<simd::lanes<Input>>();
    }
  }

  static constexpr ReductionCalls calls = {run, &Rule::template Kernel<Input>::reducer,
                                           Op::folds_values || is_spread ? finish_in_place : nullptr};
};

/// Writes a source of some shape to `out`: as it is, or through a reduction.
struct RowStep {
  Array out;
  Dims shape;
  Source source;
  const ReductionCalls* reduction = nullptr;
  const void* op = nullptr;
  RowStep* next = nullptr;
};

/// A block is `rows` positions along one axis, one along each before it, and all along the others.
struct RowBlocks {
  /// Of the widest array, so that a block of the input and one of the result share L1.
  static constexpr Index most_bytes = 24 * 1024;

  std::size_t axis;
  Index rows = 0;
  Dims outer;  ///< the extents up to and including that axis
  Dims shape;  ///< of a block of the widest array

  /// No step reduces the first `leading` axes of `widest`, the largest shape of any. Blocks depend on shapes alone.
  RowBlocks(const Dims& widest, std::size_t leading, Index element_size) : axis(leading - 1), shape(widest) {
    while (axis > 0 && row_length(widest) * element_size * widest[axis] <= most_bytes) --axis;
    outer = widest.part(0, axis + 1);
    const Index fitting = greater(1, most_bytes / greater(1, row_length(widest) * element_size));
    // Some kernels take as many short rows together as a vector has lanes.
    const Index unit = fitting >= 16 ? 16 : 1;
    rows = even_block(outer.back(), fitting / unit * unit, unit);
    for (std::size_t before = 0; before <= axis; ++before) shape[before] = before == axis ? rows : 1;
  }

  Index count() const { return outer.part(0, axis).product() * ceil_div(outer.back(), rows); }
  Index row_length(const Dims& whole) const { return whole.part(axis + 1, whole.size()).product(); }
  /// Whether an array of this shape has a part for each block.
  bool cover(const Dims& whole) const { return whole.size() > axis && whole.part(0, axis + 1) == outer; }
};

}  // namespace weft::detail::inline WEFT_ISA
