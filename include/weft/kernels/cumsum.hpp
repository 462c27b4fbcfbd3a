#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include "weft/kernels/slices.hpp"
#include "weft/simd/convert.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Running totals of floats are doubles, as in PyTorch, so that their error does not grow with the length.
template <class T>
struct RunningSums {
  using Wide = std::conditional_t<std::floating_point<T>, double, T>;
  using P = simd::Pack<Wide>;
  static constexpr std::size_t n = P::size;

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
    P totals[slice_columns_at_once / n];
    for (Index col = 0; col < cols; col += n) totals[col / n] = P{};
    for (Index row = 0; row < length; ++row) {
      simd::for_each_vector<n>(cols, [&](Index col, auto count) WEFT_INLINE_LAMBDA {
        const Index at = row * step + col;
        if (cols < step) {  // the hardware does not foresee the jump to the next row
          simd::prefetch<1>(reinterpret_cast<std::uintptr_t>(in + at) + 2 * step * sizeof(T));
          simd::prefetch<1>(reinterpret_cast<std::uintptr_t>(out + at) + 2 * step * sizeof(T));
        }
        const P total = totals[col / n] + simd::convert<Wide, T>(simd::load<T, n>(in + at, count));
        totals[col / n] = total;
        simd::store(out + at, simd::convert<T, Wide>(total), count);
      });
    }
  }

 private:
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
  map_slices<T>(out, in, axis, {RunningSums<T>::rows, RunningSums<T>::columns, 8});
}

}  // namespace weft::detail::inline WEFT_ISA
