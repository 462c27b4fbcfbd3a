#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/core/array.hpp"
#include "weft/kernels/folds.hpp"
#include "weft/kernels/precompiled.hpp"
#include "weft/kernels/reducers.hpp"
#include "weft/kernels/slices.hpp"
#include "weft/simd/convert.hpp"
#include "weft/simd/exp.hpp"
#include "weft/simd/math/log.hpp"

namespace weft::detail::inline WEFT_ISA {

/// How many vectors of exponentials are added in sequence before their sum joins a total in double.
inline constexpr Index softmax_run = 64;

/// Softmax of dense rows that each fit one vector.
template <class T, bool Log>
void softmax_short_rows(T* out, const T* in, Index rows, Index length) {
  const auto lowest = simd::splat(MaxFold::identity<T>);
  auto next = simd::load<T>(in, length);
  for (Index row = 0; row < rows; ++row) {
    // In place, a load after the neighbouring store would wait for it.
    const auto x = std::exchange(next, simd::load<T>(in + lesser(row + 1, rows - 1) * length, length));
    const auto peak = simd::splat(simd::fold_lanes(simd::keep_first(x, length, lowest), QuickMaxFold{}));
    const auto power = simd::keep_first(simd::exp_below_peak(simd::keep_first(x - peak, length, simd::Pack<T>{})),
                                        length, simd::Pack<T>{});
    const auto total = simd::splat(simd::sum_lanes(power));
    if constexpr (Log) {
      simd::store(out + row * length, x - peak - simd::log(total), length);
    } else {
      simd::store(out + row * length, power / total, length);
    }
  }
}

/// The sum of `exp(x - peak)` over a dense row. It stores the terms too, unless `powers` is nullptr. Meanwhile it
/// prefetches what lies `ahead` bytes on. Unless the peak `IsGreatest`, x may exceed it.
template <bool IsGreatest = true, class T, class Powers>
WEFT_INLINE T sum_of_powers(Powers powers, const T* row, Index length, T peak, std::uintptr_t ahead = 0) {
  using P = simd::Pack<T>;
  constexpr Index n = simd::lanes<T>;
  const P peaks = simd::splat(peak);
  double total = 0;
  for (Index start = 0; start < length; start += softmax_run * n) {
    P sum{};
    simd::for_each_vector<n>(lesser(softmax_run * n, length - start), [&](Index at, auto count) WEFT_INLINE_LAMBDA {
      simd::prefetch<1>(reinterpret_cast<std::uintptr_t>(row + start + at) + ahead);
      const P power =
          simd::exp<IsGreatest>(simd::keep_first(simd::load<T>(row + start + at, count) - peaks, count, P{}));
      if constexpr (!std::is_null_pointer_v<Powers>) simd::store(powers + start + at, power, count);
      sum = sum + simd::keep_first(power, count, P{});
    });
    total += simd::sum_lanes(sum);
  }
  return static_cast<T>(total);
}

/// Softmax of each of `rows` dense rows.
template <class T, bool Log>
void softmax_rows(T* out, const T* in, Index rows, Index length) {
  constexpr Index n = simd::lanes<T>;
  if (length <= n) return softmax_short_rows<T, Log>(out, in, rows, length);
  // Each pass over a row ends in a slow step across lanes. Taking short rows together overlaps those steps.
  constexpr Index most_together = 8;
  const Index together = greater(1, lesser(most_together, 1024 / length));
  // The exponentials leave the loads idle, so they fetch the next rows.
  const auto ahead = static_cast<std::uintptr_t>(together * length) * sizeof(T);
  for (Index first = 0; first < rows; first += together, in += together * length, out += together * length) {
    const Index group = lesser(together, rows - first);
    T peaks[most_together];
    T scales[most_together];  // or, for the logarithm, what to subtract
    for (Index row = 0; row < group; ++row) peaks[row] = fold_row<QuickMaxFold>(in + row * length, length);
    for (Index row = 0; row < group; ++row) {
      if constexpr (Log) {
        scales[row] =
            simd::log(simd::splat(sum_of_powers(nullptr, in + row * length, length, peaks[row], ahead))).raw[0];
      } else {
        scales[row] = 1 / sum_of_powers(out + row * length, in + row * length, length, peaks[row], ahead);
      }
    }
    for (Index row = 0; row < group; ++row) {
      const auto peak = simd::splat(peaks[row]);
      const auto scale = simd::splat(scales[row]);
      const T* from = (Log ? in : out) + row * length;
      T* to = out + row * length;
      simd::for_each_vector<n>(length, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
        const auto x = simd::load<T>(from + at, count);
        simd::store(to + at, Log ? x - peak - scale : x * scale, count);
      });
    }
  }
}

inline constexpr Index softmax_columns_at_once = 256;

/// Softmax down each of at most `softmax_columns_at_once` neighbouring columns.
template <class T, bool Log>
void softmax_columns(T* out, const T* in, Index length, Index step, Index cols) {
  using P = simd::Pack<T>;
  constexpr Index n = simd::lanes<T>;
  constexpr Index vectors = softmax_columns_at_once / n;
  P peaks[vectors];
  P sums[vectors];
  P totals[vectors];
  P lost[vectors];
  const Index used = ceil_div(cols, n);
  for (Index v = 0; v < used; ++v) {
    peaks[v] = simd::splat(MaxFold::identity<T>);
    sums[v] = totals[v] = lost[v] = P{};
  }
  const auto each_vector = [=](Index row, auto body) WEFT_INLINE_LAMBDA {
    simd::for_each_vector<n>(cols,
                             [=](Index col, auto count) WEFT_INLINE_LAMBDA { body(row * step + col, col / n, count); });
  };
  for (Index row = 0; row < length; ++row) {
    each_vector(row, [&](Index at, Index v, auto count)
                         WEFT_INLINE_LAMBDA { peaks[v] = simd::at_least(peaks[v], simd::load<T>(in + at, count)); });
  }
  for (Index start = 0; start < length; start += softmax_run) {
    for (Index row = start; row < lesser(start + softmax_run, length); ++row) {
      each_vector(row, [&](Index at, Index v, auto count) WEFT_INLINE_LAMBDA {
        const P power = simd::exp_below_peak(simd::load<T>(in + at, count) - peaks[v]);
        if constexpr (!Log) simd::store(out + at, power, count);
        sums[v] = sums[v] + power;
      });
    }
    for (Index v = 0; v < used; ++v) {  // Kahan's compensated sum
      const P addend = std::exchange(sums[v], P{}) + lost[v];
      const P total = simd::barrier(totals[v] + addend);
      lost[v] = addend - simd::barrier(total - std::exchange(totals[v], total));
    }
  }
  for (Index v = 0; v < used; ++v) {
    if constexpr (Log) {
      totals[v] = simd::log(totals[v]);
    } else {
      totals[v] = simd::like<P>(1) / totals[v];
    }
  }
  for (Index row = 0; row < length; ++row) {
    each_vector(row, [&](Index at, Index v, auto count) WEFT_INLINE_LAMBDA {
      const P x = simd::load<T>((Log ? in : out) + at, count);
      simd::store(out + at, Log ? x - peaks[v] - totals[v] : x * totals[v], count);
    });
  }
}

template <class T, bool Log>
inline constexpr SliceKernel<T> softmax_kernel = {softmax_rows<T, Log>, softmax_columns<T, Log>,
                                                  softmax_columns_at_once, 10};

/// Softmax or its logarithm, jointly over `axes`. `out` may be the same elements as `in`.
template <class T, bool Log = false>
void softmax(const Array& out, const Array& in, AxisSet axes) {
  map_slices<T>(out, in, axes, softmax_kernel<T, Log>);
}

}  // namespace weft::detail::inline WEFT_ISA
