#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include "weft/kernels/folds.hpp"
#include "weft/kernels/slices.hpp"
#include "weft/simd/convert.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Float totals are kept in double, as in PyTorch, so their error does not grow with the length.
template <class T>
struct RunningSums {
  using Wide = std::conditional_t<std::floating_point<T>, double, T>;
  using P = simd::Pack<Wide>;
  static constexpr std::size_t n = P::size;
  static constexpr Index most_columns = 1024;

  static void rows(T* out, const T* in, Index rows, Index length) {
    for (Index row = 0; row < rows; ++row, in += length, out += length) {
      P carry{};
      simd::for_each_vector<n>(length, [&](Index at, auto count) WEFT_INLINE_LAMBDA {
        const P sums = scan(simd::convert<Wide, T>(simd::load<T, n>(in + at, count)));
        simd::store(out + at, simd::convert<T, Wide>(carry + sums), count);
        carry = carry + simd::shuffle<n, simd::Every<n - 1, 0>>(sums, sums);
      });
    }
  }

  static void columns(T* out, const T* in, Index length, Index step, Index cols) {
    if (cols < 4) return few_columns(out, in, length, step, cols);
    P totals[most_columns / n];
    for (Index col = 0; col < cols; col += Index{n}) totals[col / Index{n}] = P{};
    Index row = 0;
    for (; row + 4 <= length; row += 4) add_rows<4>(out + row * step, in + row * step, step, cols, totals);
    for (; row < length; ++row) add_rows<1>(out + row * step, in + row * step, step, cols, totals);
  }

 private:
  /// One element at a time, which is quicker than loading and storing so small a part of a vector.
  static void few_columns(T* out, const T* in, Index length, Index step, Index cols) {
    for (Index col = 0; col < cols; ++col) {
      simd::Pack<Wide, 16 / sizeof(Wide)> total{};
      for (Index row = 0, at = col; row < length; ++row, at += step) {
        total = total + simd::like<decltype(total)>(in[at]);
        out[at] = static_cast<T>(total.raw[0]);
      }
    }
  }

  template <Index Rows>
  WEFT_INLINE static void add_rows(T* out, const T* in, Index step, Index cols, P* totals) {
    simd::for_each_vector<n>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
      P sums[Rows];
      P& total = totals[static_cast<std::size_t>(col) / n];
      WEFT_UNROLL
      for (Index row = 0; row < Rows; ++row) {
        sums[row] = total = total + simd::convert<Wide, T>(simd::load<T, n>(in + row * step + col, count));
      }
      WEFT_UNROLL
      for (Index row = 0; row < Rows; ++row)
        simd::store(out + row * step + col, simd::convert<T, Wide>(sums[row]), count);
    });
  }

  /// Each lane becomes the sum of the lanes up to it.
  template <std::size_t Shift = 1>
  WEFT_INLINE static P scan(P x) {
    if constexpr (Shift == n) {
      return x;
    } else {
      return scan<2 * Shift>(x + simd::shuffle<n, simd::Every<n - Shift>>(P{}, x));
    }
  }
};

template <class T>
inline constexpr SliceKernel<T> cumsum_kernel = {RunningSums<T>::rows, RunningSums<T>::columns,
                                                 RunningSums<T>::most_columns, 8};

/// `out` may be the same elements as `in`.
template <class T>
void cumsum(const Array& out, const Array& in, AxisSet axis) {
  map_slices<T>(out, in, axis, cumsum_kernel<T>);
}

}  // namespace weft::detail::inline WEFT_ISA
