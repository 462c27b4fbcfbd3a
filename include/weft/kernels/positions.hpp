#pragma once

#include <cstddef>

#include "weft/kernels/reducers.hpp"
#include "weft/kernels/short_rows.hpp"

namespace weft::detail::inline WEFT_ISA {

/// The reducer that finds where the maximum or minimum is, along one axis: the first on a tie, and the first NaN.
template <class Fold, class T>
struct PositionReducer {
  using P = simd::Pack<T>;
  static constexpr Index n = simd::lanes<T>;

  /// The positions of `count` outputs and their values, as two arrays.
  struct States {
    Index* positions;
    T* values;

    States(const std::byte* states, Index count)
        : positions(reinterpret_cast<Index*>(const_cast<std::byte*>(states))),
          values(reinterpret_cast<T*>(positions + count)) {}
  };

  /// Works on numbers and on packs.
  template <class V>
  WEFT_INLINE static auto replaces(V later, V best) {
    // NOLINTNEXTLINE(misc-redundant-expression): these test for NaN.
    return Fold::beats(later, best) | ((later != later) & (best == best));
  }

  static void fold_each_row(const Grid<std::byte>& block, Index rows, Index cols, Index first, std::byte* bytes) {
    const States states(bytes, rows);
    const Index step = block.row_step;
    const Index together = cols <= longest_short_row<T> ? 2 * n : 1;  // which are still in L1 for the search
    for (Index row = 0, count = 0; row < rows; row += count) {
      count = rows - row < 2 * together ? rows - row : together;
      T* values = reinterpret_cast<T*>(block.data) + row * step;
      FoldReducer<Fold, T, false>::fold_each_row({reinterpret_cast<std::byte*>(values), step, 1}, count, cols, 0,
                                                 reinterpret_cast<std::byte*>(states.values + row));
      for (Index at = 0; at < count; ++at)
        states.positions[row + at] = first + find(values + at * step, cols, states.values[row + at]);
    }
  }

  static void fold_each_column(const Grid<std::byte>& block, Index rows, Index cols, Index first, std::byte* bytes) {
    using Row = simd::UnsignedOfSize<sizeof(T)>;  // a block has at most 256 rows
    const States states(bytes, cols);
    const Grid<const T> values = {reinterpret_cast<const T*>(block.data), block.row_step, 1};
    simd::for_each_vector<n>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
      P best = simd::load<T>(values.data + col, count);
      simd::Pack<Row> best_row{};
      for (Index row = 1; row < rows; ++row) {
        const P value = simd::load<T>(values.at(row, col), count);
        best_row = simd::select(replaces(value, best), simd::splat(static_cast<Row>(row)), best_row);
        best = Fold{}(best, value);  // which need not wait for the comparisons
      }
      simd::store(states.values + col, best, count);
      constexpr Index wide = simd::lanes<Index>;
      Row best_rows[n];
      simd::store(best_rows, best_row);
      simd::for_each_vector<wide>(simd::lanes_in<n>(count), [&](Index lane, auto lanes) WEFT_INLINE_LAMBDA {
        const auto found = simd::convert_integers<Index>(simd::load<Row, wide>(best_rows + lane));
        simd::store(states.positions + col + lane, found + simd::splat(first), lanes);
      });
    });
  }

  static void combine(std::byte* bytes, const std::byte* later_bytes, Index count) {
    const States best(bytes, count), later(later_bytes, count);
    for (Index at = 0; at < count; ++at) {
      if (replaces(later.values[at], best.values[at]) == 0) continue;
      best.values[at] = later.values[at];
      best.positions[at] = later.positions[at];
    }
  }

  static void finish(std::byte* out, Index step, std::byte* bytes, Index count, Index /*terms*/) {
    const Index* positions = States(bytes, count).positions;
    auto* results = reinterpret_cast<Index*>(out);
    Index at = 0;
    // A few may just have been stored one by one, and a load of their vector would wait.
    for (; step == 1 && at + 2 * simd::lanes<Index> <= count; at += simd::lanes<Index>)
      simd::store(results + at, simd::load(positions + at));
    for (; at < count; ++at) results[at * step] = positions[at];
  }

  static constexpr Reducer reducer = {fold_each_row, fold_each_column, combine, finish, sizeof(Index) + sizeof(T), 0};

 private:
  /// The first value that equals `best`, or is NaN as that is. There is one.
  WEFT_INLINE static Index find(const T* values, Index length, T best) {
    Index found = 0;
    if (best != best) [[unlikely]] {                                         // NOLINT(misc-redundant-expression)
      while (found + 1 < length && values[found] == values[found]) ++found;  // NOLINT(misc-redundant-expression)
      return found;
    }
    const P wanted = simd::splat(best);
    for (; found + 4 * n < length; found += 4 * n) {
      const auto vector_at = [&](Index vector) WEFT_INLINE_LAMBDA { return simd::load(values + found + vector * n); };
      if (simd::first_lane(Fold::without_nan(Fold::without_nan(vector_at(0), vector_at(1)),
                                             Fold::without_nan(vector_at(2), vector_at(3))) == wanted) < n)
        break;
    }
    for (; found + n < length; found += n) {
      if (const Index lane = simd::first_lane(simd::load(values + found) == wanted); lane < n) return found + lane;
    }
    // The bound is for -ffast-math, under which a NaN may equal nothing here.
    return lesser(length - 1, found + simd::first_lane(simd::load<T>(values + found, length - found) == wanted));
  }
};

}  // namespace weft::detail::inline WEFT_ISA
