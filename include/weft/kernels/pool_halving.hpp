#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "weft/core/parallel.hpp"
#include "weft/kernels/folds.hpp"
#include "weft/kernels/gemm.hpp"
#include "weft/kernels/output.hpp"
#include "weft/kernels/window.hpp"

// The usual maximum pools, 2×2 and 3×3 at stride 2, on planes. Two vectors of each line make one of the result without
// leaving the registers.

namespace weft::detail::inline WEFT_ISA {

/// Every window must have a real line, and the last two taps of the first one must not start in the padding.
inline bool suits_halving_pool(const Window& window) {
  bool fits = window.rank == 2;
  for (const WindowAxis& axis : window) {
    fits &= axis.stride == 2 && axis.dilation == 1 && axis.taps <= 3 && axis.before <= axis.taps - 2 &&
            axis.position(axis.output - 1, 0) < axis.input;
  }
  return fits;
}

/// Lines `first` to `first + count` of one plane's result. False if they are wrong, since `Fold` passed over a NaN.
template <class Fold, class T>
WEFT_NOINLINE bool halve_lines(const T* plane, Index line_step, const Window& window, Index first, Index count,
                               const Finish<T> finish) {
  using P = simd::Pack<T>;
  constexpr Index n = simd::lanes<T>;
  const WindowAxis down = window.axes[0], across = window.axes[1];
  const P lowest = simd::splat(MaxFold::identity<T>);
  const Index start = across.position(0, across.taps - 2);
  // The processor does not look far enough ahead along three short lines at once.
  constexpr std::uintptr_t ahead = 2048;
  P checksum{};
  for (Index line = 0; line < count; ++line) {
    // A line that is missing is replaced by its neighbour, which changes no maximum.
    const Index top = down.position(first + line, 0), last = lesser(top + down.taps, down.input) - 1;
    const T* lines[3] = {plane + greater(top, 0) * line_step, plane + lesser(top + 1, last) * line_step,
                         plane + last * line_step};
    const auto fold_down = [&](Index x, auto lanes) WEFT_INLINE_LAMBDA {
      const auto load = [&](const T* from) WEFT_INLINE_LAMBDA { return simd::barrier(simd::load<T>(from + x, lanes)); };
      simd::prefetch<1>(reinterpret_cast<std::uintptr_t>(lines[1] + x) + ahead);
      simd::prefetch<1>(reinterpret_cast<std::uintptr_t>(lines[2] + x) + ahead);
      const P upper = load(lines[0]), middle = load(lines[1]), lower = load(lines[2]);
      if constexpr (std::same_as<Fold, QuickMaxFold>) checksum = checksum + (upper + middle + lower);
      return simd::keep_first(Fold{}(Fold{}(upper, middle), lower), lanes, lowest);
    };
    const auto fold_rest = [&](Index x) WEFT_INLINE_LAMBDA {
      return x < across.input ? fold_down(x, lesser(n, across.input - x)) : lowest;
    };
    P last_taps = start > 0 ? simd::splat(fold_down(0, Index{1}).raw[0]) : lowest;
    const auto store = [&](Index out, P front, P back, auto lanes) WEFT_INLINE_LAMBDA {
      const P earlier = std::exchange(last_taps, simd::shuffle<n, simd::Every<1, 2>>(front, back));
      P result[1][1] = {{Fold{}(simd::shuffle<n, simd::Every<0, 2>>(front, back), last_taps)}};
      if (across.taps == 3)
        result[0][0] = Fold{}(result[0][0], simd::shuffle<n, simd::Every<n - 1>>(earlier, last_taps));
      finish.store(line, out, result, lanes);
    };
    Index out = 0, x = start;
    for (; out + n <= across.output && x + 2 * n <= across.input; out += n, x += 2 * n) {
      store(out, fold_down(x, simd::Whole{}), fold_down(x + n, simd::Whole{}), simd::Whole{});
    }
    for (; out < across.output; out += n, x += 2 * n)
      store(out, fold_rest(x), fold_rest(x + n), lesser(n, across.output - out));
  }
  return !may_have_met_nan(checksum);
}

/// `input` is [N, C, H, W], contiguous along W.
template <class T>
void halving_max_pool(const Output<T>& output, const Array& input, const Window& window) {
  const Dims planes = input.shape().part(0, 2);
  const Index lines = window.axes[0].output, cols = window.axes[1].output;
  constexpr Index staged_results = 4096;    // which stay in L1 for an epilogue
  constexpr Index like_multiply_adds = 24;  // for the loads, shuffles and comparisons of one result
  const Index batch = even_block(lines, greater(1, staged_results / cols)), batches = ceil_div(lines, batch);
  const double cycles = product_cycles<T>(planes.product() * lines, cols, like_multiply_adds);
  parallel_for(planes.product() * batches, cycles, [&](Index begin, Index end) {
    Scratch scratch;
    typename Output<T>::Writer writer(scratch, output, batch * cols);
    for (Index job = begin; job < end; ++job) {
      const Index plane = job / batches, first = job % batches * batch, count = lesser(batch, lines - first);
      const T* values = input.as<const T>() + offset_at(input, planes, 2, plane);
      const Finish<T> finish = writer.open({plane * lines + first, count, 0, cols});
      // An addend may be the destination, so results with one can be written only once.
      if (finish.addend_count > 0 ||
          !halve_lines<QuickMaxFold>(values, input.strides()[2], window, first, count, finish)) {
        halve_lines<MaxFold>(values, input.strides()[2], window, first, count, finish);
      }
      writer.close();
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA
