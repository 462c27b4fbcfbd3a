#pragma once

#include <cstddef>

#include "weft/kernels/copy_block.hpp"
#include "weft/kernels/folds.hpp"
#include "weft/kernels/reduce.hpp"
#include "weft/simd/memory.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Folds contiguous values into one.
template <class Fold, class T>
WEFT_INLINE T fold_row(const T* row, Index length) {
  constexpr Index n = simd::lanes<T>;
  const Fold fold;
  const auto identity = simd::splat(Fold::template identity<T>);
  auto total = identity;
  Index done = 0;
  // Four chains hide the latency of one. They start afresh every 64 terms, which bounds the rounding error.
  while (done + 4 * n <= length) {
    simd::Pack<T> chains[4] = {identity, identity, identity, identity};
    for (const Index end = lesser(length, done + 64 * 4 * n); done + 4 * n <= end; done += 4 * n) {
      WEFT_UNROLL
      for (Index chain = 0; chain < 4; ++chain) {
        const T* from = row + done + chain * n;
        // The hardware's prefetcher does not run far enough ahead of so little arithmetic.
        if (chain * Index{simd::vector_bytes} % Index{cache_line} == 0)
          simd::prefetch<1>(reinterpret_cast<std::uintptr_t>(from) + 2048);
        chains[chain] = fold(chains[chain], simd::load(from));
      }
    }
    total = fold(total, fold(fold(chains[0], chains[1]), fold(chains[2], chains[3])));
  }
  simd::for_each_vector<n>(length - done, [&](Index at, auto count) WEFT_INLINE_LAMBDA {
    total = fold(total, simd::keep_first(simd::load<T>(row + done + at, count), count, identity));
  });
  return simd::fold_lanes(total, fold);
}

/// One value in every lane of a small pack, since those of one lane compile poorly.
template <class T>
WEFT_INLINE auto one_value(const T* from) {
  return simd::splat<T, 16 / sizeof(T)>(simd::load_one(from));
}

/// The reducer whose state is one value: a sum, a mean, a maximum or a minimum.
template <class Fold, class T, bool Average = false>
struct ValueReducer {
  static constexpr Index short_row = 4;
  static constexpr Index n = simd::lanes<T>;

  static void fold_each_row(const Grid<std::byte>& block, Index rows, Index cols, Index /*first*/, std::byte* states) {
    const auto* values = reinterpret_cast<const T*>(block.data);
    auto* totals = reinterpret_cast<T*>(states);
    if (block.row_step == cols && rows >= n) {
      if (cols == 2) return fold_short_rows(totals, values, rows, std::make_index_sequence<2>{});
      if (cols == 3) return fold_short_rows(totals, values, rows, std::make_index_sequence<3>{});
      if (cols == 4) return fold_short_rows(totals, values, rows, std::make_index_sequence<4>{});
    }
    const Index step = block.row_step;
    for (Index row = 0; row < rows && cols > short_row; ++row) totals[row] = fold_row<Fold>(values + row * step, cols);
    for (Index row = 0; row < rows && cols <= short_row; ++row) {  // in the same order as in a lane
      auto total = one_value(values + row * step);
      for (Index col = 1; col < cols; ++col) total = Fold{}(total, one_value(values + row * step + col));
      totals[row] = total.raw[0];
    }
  }

  /// Dense rows such as points or pixels, one in each lane.
  template <std::size_t... Col>
  static void fold_short_rows(T* totals, const T* values, Index rows, std::index_sequence<Col...> /*cols*/) {
    for_each_overlapping<n>(rows, [=](Index row) WEFT_INLINE_LAMBDA {
      const simd::Pack<T> pieces[] = {simd::load(values + row * Index{sizeof...(Col)} + Col * n)...};
      simd::Pack<T> total{};
      ((total = Col == 0 ? simd::deinterleaved<Col>(pieces) : Fold{}(total, simd::deinterleaved<Col>(pieces))), ...);
      simd::store(totals + row, total);
    });
  }

  static void fold_each_column(const Grid<std::byte>& block, Index rows, Index cols, Index /*first*/,
                               std::byte* states) {
    const Fold fold;
    const Index step = block.row_step;
    auto* totals = reinterpret_cast<T*>(states);
    const auto* values = reinterpret_cast<const T*>(block.data);
    // A narrow block stays in L1 while each column of vectors is folded. A wide one is read as a few streams at a time.
    const Index height = cols <= 4 * n || rows < 12 ? rows : 4;
    for (Index first = 0; first < rows; first += height) {
      const Index last = lesser(rows, first + height);
      simd::for_each_vector<n>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
        const auto at = [=](Index row) WEFT_INLINE_LAMBDA { return simd::load<T>(values + row * step + col, count); };
        auto total = first == 0 ? simd::splat(Fold::template identity<T>) : simd::load<T>(totals + col, count);
        Index row = first;
        for (; row + 4 <= last; row += 4)
          total = fold(total, fold(fold(at(row), at(row + 1)), fold(at(row + 2), at(row + 3))));
        for (; row < last; ++row) total = fold(total, at(row));
        simd::store(totals + col, total, count);
      });
    }
  }

  static void combine(std::byte* states, const std::byte* later_states, Index length) {
    auto* totals = reinterpret_cast<T*>(states);
    const auto* later = reinterpret_cast<const T*>(later_states);
    if (length == 1) {
      *totals = Fold{}(one_value(totals), one_value(later)).raw[0];
      return;
    }
    simd::for_each_vector<n>(length, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
      simd::store(totals + at, Fold{}(simd::load(totals + at), simd::load<T>(later + at, count)));
    });
  }

  static void finish(std::byte* out, Index step, std::byte* states, Index count, Index terms) {
    auto* totals = reinterpret_cast<T*>(states);
    const auto finished = [=](auto total) WEFT_INLINE_LAMBDA {
      return Average ? total / simd::like<decltype(total)>(terms) : total;
    };
    auto* results = reinterpret_cast<T*>(out);
    // A few totals may just have been stored one by one, and a load of their vector would wait.
    if (step != 1 || count <= 4) {
      for (Index at = 0; at < count; ++at) results[at * step] = finished(one_value(totals + at)).raw[0];
      return;
    }
    simd::for_each_vector<n>(count, [=](Index at, auto lanes) WEFT_INLINE_LAMBDA {
      simd::store(results + at, finished(simd::load(totals + at)), lanes);
    });
  }

  static constexpr Reducer reducer = {fold_each_row, fold_each_column, combine, finish, sizeof(T), short_row, !Average};
};

}  // namespace weft::detail::inline WEFT_ISA
