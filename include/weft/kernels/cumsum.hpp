#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include "weft/kernels/folds.hpp"
#include "weft/kernels/slices.hpp"
#include "weft/simd/convert.hpp"

namespace weft::detail::inline WEFT_ISA {

/// The error of a float total does not grow with the length: along a row it is kept in double, and down a column, where
/// converting would be the slowest step, what rounding drops is carried along.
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
    simd::Pack<T> dropped[most_columns / simd::lanes<T>];
    simd::for_each_vector<simd::lanes<T>>(cols, [&](Index col, auto count) WEFT_INLINE_LAMBDA {
      simd::store(out + col, simd::load<T>(in + col, count), count);
      dropped[col / simd::lanes<T>] = simd::Pack<T>{};
    });
    Index row = 1;
    for (; row + 4 <= length; row += 4) add_rows<4>(out + row * step, in + row * step, step, cols, dropped);
    for (; row < length; ++row) add_rows<1>(out + row * step, in + row * step, step, cols, dropped);
  }

 private:
  /// Continues from the row of `out` above these.
  template <Index Rows>
  WEFT_INLINE static void add_rows(T* out, const T* in, Index step, Index cols, simd::Pack<T>* dropped) {
    using Lanes = simd::Pack<T>;
    simd::for_each_vector<simd::lanes<T>>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
      const Lanes above = simd::load<T>(out - step + col, count);
      Lanes sums[Rows];
      Lanes sum = dropped[col / simd::lanes<T>];
      WEFT_UNROLL
      for (Index row = 0; row < Rows; ++row) sums[row] = sum = sum + simd::load<T>(in + row * step + col, count);
      WEFT_UNROLL
      for (Index row = 0; row < Rows; ++row) simd::store(out + row * step + col, above + sums[row], count);
      if constexpr (std::floating_point<T>) {  // Kahan's compensation, unless the total is infinite
        const Lanes lost = sum - simd::barrier(simd::barrier(above + sum) - above);
        dropped[col / simd::lanes<T>] =
            simd::select(simd::abs(lost) < simd::splat(MinFold::identity<T>), lost, Lanes{});
      }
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

/// `out` may be the same elements as `in`.
template <class T>
void cumsum(const Array& out, const Array& in, AxisSet axis) {
  map_slices<T>(out, in, axis, {RunningSums<T>::rows, RunningSums<T>::columns, RunningSums<T>::most_columns, 8});
}

}  // namespace weft::detail::inline WEFT_ISA
