#pragma once

#include <cstddef>

#include "weft/core/array.hpp"
#include "weft/core/parallel.hpp"
#include "weft/kernels/folds.hpp"
#include "weft/kernels/map.hpp"
#include "weft/kernels/reducers.hpp"
#include "weft/simd/convert.hpp"
#include "weft/simd/exp.hpp"

namespace weft::detail::inline WEFT_ISA {

/// A maximum that may pass over NaN. In softmax a NaN reaches every result through the sum anyway.
struct QuickMaxFold : MaxFold {
  template <class P>
  WEFT_INLINE P operator()(P best, P x) const {
    return simd::at_least(best, x);
  }
};

/// How many vectors of exponentials are added in sequence before their sum joins a total in double.
inline constexpr Index softmax_run = 64;

/// Softmax of dense rows that each fit one vector.
template <class T>
void softmax_short_rows(T* out, const T* in, Index rows, Index length) {
  const auto lowest = simd::splat(MaxFold::identity<T>);
  auto next = simd::load<T>(in, length);
  for (Index row = 0; row < rows; ++row) {
    // In place, a load after the neighbouring store would wait for it.
    const auto x = std::exchange(next, simd::load<T>(in + lesser(row + 1, rows - 1) * length, length));
    const auto peak = simd::splat(simd::fold_lanes(simd::keep_first(x, length, lowest), QuickMaxFold{}));
    const auto power =
        simd::keep_first(simd::exp(simd::keep_first(x - peak, length, simd::Pack<T>{})), length, simd::Pack<T>{});
    simd::store(out + row * length, power / simd::splat(simd::sum_lanes(power)), length);
  }
}

/// Softmax of each of `rows` dense rows.
template <class T>
void softmax_rows(T* out, const T* in, Index rows, Index length) {
  constexpr Index n = simd::lanes<T>;
  if (length <= n) return softmax_short_rows(out, in, rows, length);
  // Each pass over a row ends in a slow step across lanes. Taking short rows together overlaps those steps.
  constexpr Index most_together = 8;
  const Index together = greater(1, lesser(most_together, 1024 / length));
  for (Index first = 0; first < rows; first += together, in += together * length, out += together * length) {
    const Index group = lesser(together, rows - first);
    T peaks[most_together];
    T scales[most_together];
    for (Index row = 0; row < group; ++row) peaks[row] = fold_row<QuickMaxFold>(in + row * length, length);
    for (Index row = 0; row < group; ++row) {
      const auto peak = simd::splat(peaks[row]);
      double total = 0;
      for (Index start = row * length; start < (row + 1) * length; start += softmax_run * n) {
        simd::Pack<T> sum{};
        simd::for_each_vector<n>(
            lesser(softmax_run * n, (row + 1) * length - start), [&](Index at, auto count) WEFT_INLINE_LAMBDA {
              const auto power =
                  simd::exp(simd::keep_first(simd::load<T>(in + start + at, count) - peak, count, simd::Pack<T>{}));
              simd::store(out + start + at, power, count);
              sum = sum + simd::keep_first(power, count, simd::Pack<T>{});
            });
        total += simd::sum_lanes(sum);
      }
      scales[row] = 1 / static_cast<T>(total);
    }
    for (Index row = 0; row < group; ++row) {
      const auto scale = simd::splat(scales[row]);
      T* values = out + row * length;
      simd::for_each_vector<n>(length, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
        simd::store(values + at, simd::load<T>(values + at, count) * scale, count);
      });
    }
  }
}

inline constexpr Index softmax_columns_at_once = 256;

/// Softmax down each of at most `softmax_columns_at_once` neighbouring columns.
template <class T>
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
        const P power = simd::exp(simd::load<T>(in + at, count) - peaks[v]);
        simd::store(out + at, power, count);
        sums[v] = sums[v] + power;
      });
    }
    for (Index v = 0; v < used; ++v) {  // Kahan's compensated sum
      const P addend = std::exchange(sums[v], P{}) + lost[v];
      const P total = simd::barrier(totals[v] + addend);
      lost[v] = addend - simd::barrier(total - std::exchange(totals[v], total));
    }
  }
  for (Index v = 0; v < used; ++v) totals[v] = simd::like<P>(1) / totals[v];
  for (Index row = 0; row < length; ++row) {
    each_vector(row, [&](Index at, Index v, auto count) WEFT_INLINE_LAMBDA {
      simd::store(out + at, simd::load<T>(out + at, count) * totals[v], count);
    });
  }
}

/// Softmax over the middle axis of dense arrays of shape [outer, length, inner].
template <class T>
void softmax_dense(T* out, const T* in, Index outer, Index length, Index inner) {
  const double cycles = static_cast<double>(outer * length * inner) * 10 / simd::lanes<T>;
  const Index blocks = ceil_div(inner, softmax_columns_at_once);
  parallel_for(outer * blocks, cycles, [=](Index begin, Index end) {
    if (inner == 1) return softmax_rows(out + begin * length, in + begin * length, end - begin, length);
    for (Index block = begin; block < end; ++block) {
      const Index col = block % blocks * softmax_columns_at_once;
      const Index offset = block / blocks * length * inner + col;
      softmax_columns(out + offset, in + offset, length, inner, lesser(softmax_columns_at_once, inner - col));
    }
  });
}

/// Softmax jointly over `axes`. `out` may be the same elements as `in`.
template <class T>
WEFT_NOINLINE void softmax(const Array& out, const Array& in, AxisSet axes) {
  if (in.count() == 0) return;
  // In memory order, the kept axes before the first reduced one, the reduced axes, and the remaining kept axes.
  Dims groups[3];
  Index sizes[3] = {1, 1, 1};
  for (const Index axis : memory_order(in.layout)) {
    const auto number = static_cast<std::size_t>(axis);
    const int group = holds(axes, number) ? 1 : (sizes[1] > 1 ? 2 : 0);
    groups[group].push_back(axis);
    sizes[group] *= in.shape()[number];
  }
  // Whichever of the last two groups runs along the vectors must be long enough to fill them.
  constexpr Index few = simd::lanes<T> / 2;
  const bool as_rows = sizes[2] < few && sizes[1] >= few;
  const bool as_columns = sizes[2] < few && !as_rows;
  Dims order;
  for (const int group : {as_columns ? 1 : 0, as_rows ? 2 : (as_columns ? 0 : 1), as_rows ? 1 : 2}) {
    for (const Index axis : groups[group]) order.push_back(axis);
  }
  const Index outer = as_columns ? 1 : sizes[0] * (as_rows ? sizes[2] : 1);

  Scratch scratch;
  const Array values = dense_in_order<T>(scratch, in, order);
  const bool direct = out.permute(order).layout.is_contiguous();
  const bool copied = values.data != in.data;
  const Array result = direct ? out : (copied ? values : temporary(scratch, in.type, in.shape(), order));
  softmax_dense(result.as<T>(), values.as<const T>(), outer, sizes[1], in.count() / outer / sizes[1]);
  if (!direct) copy<T>(out, result);
}

}  // namespace weft::detail::inline WEFT_ISA
