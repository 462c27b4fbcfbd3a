#pragma once

#include <cstddef>
#include <limits>

#include "weft/kernels/copy_block.hpp"
#include "weft/kernels/reduce.hpp"
#include "weft/kernels/short_rows.hpp"
#include "weft/simd/memory.hpp"

// Means and variances in one pass. Values are measured from a pivot, a guess at their mean, so that nothing cancels.
// Where the guess turns out poor, a second pass starts from the mean that the first one found.

namespace weft::detail::inline WEFT_ISA {

/// The sums of some values' distances from a pivot, and of their squares.
template <class P>
struct Distances {
  P sum{};
  P squares{};

  WEFT_INLINE void add(P distance) {
    sum = sum + distance;
    squares = simd::mul_add(distance, distance, squares);
  }
  WEFT_INLINE Distances operator+(const Distances& other) const { return {sum + other.sum, squares + other.squares}; }

  /// Whether moving the pivot by `offset`, to the mean, cancels less than one bit of the squares.
  WEFT_INLINE auto is_centred(P offset) const {
    return (sum * offset < squares * simd::like<P>(0.5)) | (squares == P{});
  }
  /// The sum of squared deviations from the mean. If it overflows it is infinite, not NaN.
  WEFT_INLINE P deviations(P offset) const {
    const P largest = simd::like<P>((std::numeric_limits<typename P::Value>::max)());
    return simd::at_least(squares - simd::at_most(sum * offset, largest), P{});
  }
};

/// A row's totals, in each lane of a small pack.
template <class T>
using RowTotal = simd::Pack<T, 16 / sizeof(T)>;

/// Far enough ahead for the next page, where the processor's own prefetching stops.
inline constexpr std::uintptr_t stream_ahead = 4096;

/// The totals of each lane. It prefetches what lies `ahead` bytes on.
template <class T>
WEFT_INLINE Distances<simd::Pack<T>> lane_distances(const T* row, Index length, T pivot, std::uintptr_t ahead) {
  using P = simd::Pack<T>;
  constexpr Index n = simd::lanes<T>;
  const P from = simd::splat(pivot);
  Distances<P> total;
  Index done = 0;
  // As in fold_row: four chains that start afresh every 64 terms.
  while (done + 4 * n <= length) {
    Distances<P> chains[4];
    for (const Index end = lesser(length, done + 64 * 4 * n); done + 4 * n <= end; done += 4 * n) {
      WEFT_UNROLL
      for (Index chain = 0; chain < 4; ++chain) {
        const T* values = row + done + chain * n;
        if (chain * Index{simd::vector_bytes} % Index{cache_line} == 0) {
          simd::prefetch<1>(reinterpret_cast<std::uintptr_t>(values) + ahead);
        }
        chains[chain].add(simd::load(values) - from);
      }
    }
    total = total + ((chains[0] + chains[1]) + (chains[2] + chains[3]));
  }
  simd::for_each_vector<n>(length - done, [&](Index at, auto count) WEFT_INLINE_LAMBDA {
    total.add(simd::keep_first(simd::load<T>(row + done + at, count) - from, count, P{}));
  });
  return total;
}

/// The mean is `pivot + offset`, which holds more digits than one T.
template <class T>
struct Moments {
  T pivot;
  T offset;
  T deviations;  ///< the sum of their squares
};

template <class T>
WEFT_INLINE T first_pivot(const T* row) {
  return simd::sum_lanes(simd::load(row) * simd::splat(T{1} / simd::lanes<T>));
}

/// For a row that is not short, from its `lane_distances` to `pivot`. `share` is 1 / length.
template <class T>
WEFT_INLINE Moments<T> row_moments(const T* row, Index length, T share, T pivot, Distances<simd::Pack<T>> lanes) {
  for (bool last_pass = false;; last_pass = true) {
    const Distances<RowTotal<T>> distances = {simd::like<RowTotal<T>>(simd::sum_lanes(lanes.sum)),
                                              simd::like<RowTotal<T>>(simd::sum_lanes(lanes.squares))};
    const auto offset = distances.sum * simd::like<RowTotal<T>>(share);
    if (last_pass || distances.is_centred(offset).raw[0] != 0) [[likely]] {
      return {pivot, offset.raw[0], distances.deviations(offset).raw[0]};
    }
    pivot += offset.raw[0];
    lanes = lane_distances(row, length, pivot, 0);
  }
}

/// Each row's totals in one lane. `pivots` has one for each lane.
template <class T>
WEFT_INLINE Distances<simd::Pack<T>> short_row_distances(const ShortRows<T>& rows, const T* pivots) {
  using P = simd::Pack<T>;
  P sums[P::size];
  P squares[P::size];
  rows.fold(
      Distances<P>{},
      [=](Distances<P>& total, Index row, P x, auto count)
          WEFT_INLINE_LAMBDA { total.add(simd::keep_first(x - simd::splat(pivots[row]), count, P{})); },
      [&](Index row, const Distances<P>& total) WEFT_INLINE_LAMBDA {
        sums[row] = total.sum;
        squares[row] = total.squares;
      });
  return {fold_lanes_of_each(sums, SumFold{}), fold_lanes_of_each(squares, SumFold{})};
}

/// Each row's Moments in one lane.
template <class T>
WEFT_NOINLINE Moments<simd::Pack<T>> short_row_moments(const ShortRows<T>& rows) {
  using P = simd::Pack<T>;
  constexpr Index n = simd::lanes<T>;
  const Index sample = lesser(rows.length, n);
  const P weight = simd::splat(1 / static_cast<T>(sample));
  P starts[n];
  WEFT_UNROLL
  for (Index row = 0; row < n; ++row) {
    starts[row] = simd::load<T>(rows.data + lesser(row, rows.count - 1) * rows.step, sample) * weight;
  }
  P pivot = fold_lanes_of_each(starts, SumFold{});
  const P share = simd::splat(1 / static_cast<T>(rows.length));
  for (bool last_pass = false;; last_pass = true) {
    T pivots[n];
    simd::store(pivots, pivot);
    const auto distances = short_row_distances(rows, pivots);
    const P offset = distances.sum * share;
    const auto centred = distances.is_centred(offset);
    if (last_pass || simd::first_lane(!centred) >= n) return {pivot, offset, distances.deviations(offset)};
    pivot = simd::select(centred, pivot, pivot + offset);
  }
}

/// Stores the Moments of each of `rows` contiguous rows in three arrays.
template <class T>
void measure_rows(Moments<T*> to, const T* values, Index step, Index rows, Index length) {
  constexpr Index n = simd::lanes<T>;
  if (length <= longest_short_row<T>) {
    for (Index row = 0; row < rows; row += n) {
      const Index count = lesser(n, rows - row);
      const auto moments = short_row_moments<T>({values + row * step, step, count, length});
      simd::store(to.pivot + row, moments.pivot, count);
      simd::store(to.offset + row, moments.offset, count);
      simd::store(to.deviations + row, moments.deviations, count);
    }
    return;
  }
  const T share = 1 / static_cast<T>(length);
  for (Index row = 0; row < rows; ++row) {
    const T* first = values + row * step;
    const T pivot = first_pivot(first);
    const auto moments = row_moments(first, length, share, pivot, lane_distances(first, length, pivot, stream_ahead));
    to.pivot[row] = moments.pivot;
    to.offset[row] = moments.offset;
    to.deviations[row] = moments.deviations;
  }
}

/// Turns sums of squared deviations into variances, or with `Root` into standard deviations.
template <bool Root, class T>
void divide_deviations(T* values, Index length, T freedom) {
  simd::for_each_vector<simd::lanes<T>>(length, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
    const auto variance = simd::load<T>(values + at, count) / simd::splat(freedom);
    simd::store(values + at, Root ? simd::sqrt(variance) : variance, count);
  });
}

/// The reducer that sums squared deviations from the mean.
template <class T>
struct DeviationReducer {
  using P = simd::Pack<T>;
  static constexpr Index n = simd::lanes<T>;

  /// The Moments of `count` outputs and their numbers of terms, as four arrays.
  struct States {
    T *deviations, *pivots, *offsets, *terms;

    States(const std::byte* states, Index count)
        : deviations(reinterpret_cast<T*>(const_cast<std::byte*>(states))),
          pivots(deviations + count),
          offsets(pivots + count),
          terms(offsets + count) {}
  };

  static void fold_each_row(const Grid<std::byte>& block, Index rows, Index cols, Index /*first*/, std::byte* bytes) {
    const States states(bytes, rows);
    measure_rows<T>({states.pivots, states.offsets, states.deviations}, reinterpret_cast<const T*>(block.data),
                    block.row_step, rows, cols);
    simd::for_each_vector<n>(rows, [=](Index row, auto count) WEFT_INLINE_LAMBDA {
      simd::store(states.terms + row, simd::like<P>(cols), count);
    });
  }

  static void fold_each_column(const Grid<std::byte>& block, Index rows, Index cols, Index /*first*/,
                               std::byte* bytes) {
    const Grid<const T> values = {reinterpret_cast<const T*>(block.data), block.row_step, 1};
    const Index padded = round_up(cols, n);
    Scratch scratch;
    P* pivots = scratch.take<P>(padded / n);
    auto* sums = scratch.take<Distances<P>>(padded / n);
    simd::for_each_vector<n>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
      pivots[col / n] = simd::load<T>(values.data + col, count);
    });
    const Index sample = lesser(rows, 16);
    measure_columns(sums, values, pivots, sample, cols);
    for (Index v = 0; v < padded / n; ++v)
      pivots[v] = pivots[v] + sums[v].sum * simd::like<P>(1.0 / static_cast<double>(sample));

    const P share = simd::like<P>(1.0 / static_cast<double>(rows));
    measure_columns(sums, values, pivots, rows, cols);
    auto centred = P{} == P{};
    for (Index v = 0; v < padded / n; ++v) {
      const auto stays = sums[v].is_centred(sums[v].sum * share);
      pivots[v] = simd::select(stays, pivots[v], pivots[v] + sums[v].sum * share);
      centred = centred & stays;
    }
    if (simd::first_lane(!centred) < n) measure_columns(sums, values, pivots, rows, cols);

    const States states(bytes, cols);
    simd::for_each_vector<n>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
      const P offset = sums[col / n].sum * share;
      simd::store(states.deviations + col, sums[col / n].deviations(offset), count);
      simd::store(states.pivots + col, pivots[col / n], count);
      simd::store(states.offsets + col, offset, count);
      simd::store(states.terms + col, simd::like<P>(rows), count);
    });
  }

  /// The update of Chan, Golub and LeVeque.
  static void combine(std::byte* bytes, const std::byte* later_bytes, Index length) {
    const States a(bytes, length);
    const States b(later_bytes, length);
    simd::for_each_vector<n>(length, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
      const auto get = [=](const T* from) WEFT_INLINE_LAMBDA { return simd::load<T>(from + at, count); };
      const P gap = (get(b.pivots) - get(a.pivots)) + (get(b.offsets) - get(a.offsets));
      const P terms = get(a.terms) + get(b.terms);
      const P shift = gap * (get(b.terms) / terms);
      const P deviations = get(a.deviations) + get(b.deviations) + gap * shift * get(a.terms);
      const P offset = get(a.offsets) + shift;
      simd::store(a.deviations + at, deviations, count);
      simd::store(a.offsets + at, offset, count);
      simd::store(a.terms + at, terms, count);
    });
  }

  static void finish(std::byte* out, Index step, std::byte* bytes, Index count, Index /*terms*/) {
    copy_block<T>({reinterpret_cast<T*>(out), 0, step}, {States(bytes, count).deviations, 0, 1}, 1, count);
  }

  static constexpr Reducer reducer = {fold_each_row, fold_each_column, combine, finish, 4 * sizeof(T), 0};

 private:
  WEFT_NOINLINE static void measure_columns(Distances<P>* sums, Grid<const T> values, const P* pivots, Index rows,
                                            Index cols) {
    const auto add_rows = [=]<Index Rows>(Index first) WEFT_INLINE_LAMBDA {
      simd::for_each_vector<n>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
        Distances<P> part;
        WEFT_UNROLL
        for (Index row = 0; row < Rows; ++row) {
          part.add(simd::load<T>(values.data + (first + row) * values.row_step + col, count) - pivots[col / n]);
        }
        sums[col / n] = first == 0 ? part : sums[col / n] + part;
      });
    };
    Index row = 0;
    for (; row + 4 <= rows; row += 4) add_rows.template operator()<4>(row);
    for (; row < rows; ++row) add_rows.template operator()<1>(row);
  }
};

}  // namespace weft::detail::inline WEFT_ISA
