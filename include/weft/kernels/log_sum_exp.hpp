#pragma once

#include <cstddef>
#include <limits>

#include "weft/kernels/reducers.hpp"
#include "weft/kernels/softmax.hpp"

namespace weft::detail::inline WEFT_ISA {

/// The states of `count` outputs are their peaks, and then their sums of `exp(x - peak)`. A peak is kept finite, so
/// infinities never cancel, and they and NaN reach the result through the sum.
template <class T>
struct LogSumExpReducer {
  using P = simd::Pack<T>;
  static constexpr Index n = simd::lanes<T>;

  WEFT_INLINE static P finite(P peak) {
    const P largest = simd::splat((std::numeric_limits<T>::max)());
    return simd::at_most(simd::at_least(peak, -largest), largest);
  }

  static void fold_each_row(const Grid<std::byte>& block, Index rows, Index cols, Index /*first*/, std::byte* states) {
    const auto* values = reinterpret_cast<const T*>(block.data);
    auto* peaks = reinterpret_cast<T*>(states);
    const Index together = greater(1, 1024 / cols);  // as in softmax_rows
    for (Index first = 0; first < rows; first += together) {
      const Index end = lesser(rows, first + together);
      for (Index row = first; row < end; ++row) {
        peaks[row] = finite(simd::splat(fold_row<QuickMaxFold>(values + row * block.row_step, cols))).raw[0];
      }
      for (Index row = first; row < end; ++row) {
        peaks[rows + row] = sum_of_powers<false>(nullptr, values + row * block.row_step, cols, peaks[row]);
      }
    }
  }

  static void fold_each_column(const Grid<std::byte>& block, Index rows, Index cols, Index first, std::byte* states) {
    ValueReducer<MaxFold, T>::fold_each_column(block, rows, cols, first, states);
    auto* peaks = reinterpret_cast<T*>(states);
    simd::for_each_vector<n>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
      const T* values = reinterpret_cast<const T*>(block.data) + col;
      const P peak = finite(simd::load<T>(peaks + col, count));
      P sum{};
      for (Index row = 0; row < rows; ++row) {
        sum = sum + simd::exp(simd::load<T>(values + row * block.row_step, count) - peak);
      }
      simd::store(peaks + col, peak, count);
      simd::store(peaks + cols + col, sum, count);
    });
  }

  static void combine(std::byte* states, const std::byte* later_states, Index length) {
    auto* mine = reinterpret_cast<T*>(states);
    const auto* later = reinterpret_cast<const T*>(later_states);
    simd::for_each_vector<n>(length, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
      const auto get = [=](const T* from) WEFT_INLINE_LAMBDA { return simd::load<T>(from + at, count); };
      const P peak = simd::at_least(get(mine), get(later));
      const P sum =
          get(mine + length) * simd::exp(get(mine) - peak) + get(later + length) * simd::exp(get(later) - peak);
      simd::store(mine + at, peak, count);
      simd::store(mine + length + at, sum, count);
    });
  }

  static void finish(std::byte* out, Index step, std::byte* states, Index length, Index /*terms*/) {
    auto* peaks = reinterpret_cast<T*>(states);
    simd::for_each_vector<n>(length, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
      simd::store(peaks + at, simd::load<T>(peaks + at, count) + simd::log(simd::load<T>(peaks + length + at, count)),
                  count);
    });
    copy_block<T>({reinterpret_cast<T*>(out), 0, step}, {peaks, 0, 1}, 1, length);
  }

  static constexpr Reducer reducer = {fold_each_row, fold_each_column, combine, finish, 2 * sizeof(T), 0};
};

}  // namespace weft::detail::inline WEFT_ISA
