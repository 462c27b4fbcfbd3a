#pragma once

#include "weft/simd/memory.hpp"
#include "weft/simd/native.hpp"
#include "weft/simd/pack.hpp"

// Winograd's F(m, r) in one dimension: m outputs of an r-tap filter from m + r - 1 products. Each function maps a line
// of packs to another, and `transform_square` applies it along both axes.

namespace weft::detail::inline WEFT_ISA {

WEFT_INLINE simd::Pack<float> scale_add(double scale, simd::Pack<float> x, simd::Pack<float> addend) {
  return simd::mul_add(simd::like<simd::Pack<float>>(scale), x, addend);
}

WEFT_INLINE simd::Pack<float> add_square(simd::Pack<float> total, simd::Pack<float> x) {
  return simd::mul_add(x, x, total);
}

template <Index Outputs>
struct Winograd;

/// Evaluates at 0, 1, -1 and infinity.
template <>
struct Winograd<2> {
  using P = simd::Pack<float>;

  WEFT_INLINE static void transform_input(P (&v)[4], const P (&d)[4]) {
    v[0] = d[0] - d[2];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }

  WEFT_INLINE static void transform_filter(P (&u)[4], const P (&g)[3]) {
    const P half = simd::like<P>(0.5);
    u[0] = g[0];
    u[1] = (g[0] + g[2] + g[1]) * half;
    u[2] = (g[0] + g[2] - g[1]) * half;
    u[3] = g[2];
  }

  WEFT_INLINE static void transform_output(P (&y)[2], const P (&m)[4]) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] + m[3];
  }
};

/// Evaluates at 0, ±a, ±b and infinity. These points are nearly reciprocal, which keeps the rounding errors lower than
/// the textbook's ±1 and ±2 do, and their powers are exact in binary.
template <>
struct Winograd<4> {
  using P = simd::Pack<float>;
  static constexpr double a = 0.625;
  static constexpr double b = 1.5;

  WEFT_INLINE static void transform_input(P (&v)[6], const P (&d)[6]) {
    const P even_a = scale_add(-b * b, d[2], d[4]);
    const P odd_a = scale_add(-b * b, d[1], d[3]);
    const P even_b = scale_add(-a * a, d[2], d[4]);
    const P odd_b = scale_add(-a * a, d[1], d[3]);
    v[0] = scale_add(a * a * b * b, d[0], scale_add(-a * a - b * b, d[2], d[4]));
    v[1] = scale_add(a, odd_a, even_a);
    v[2] = scale_add(-a, odd_a, even_a);
    v[3] = scale_add(b, odd_b, even_b);
    v[4] = scale_add(-b, odd_b, even_b);
    v[5] = scale_add(a * a * b * b, d[1], scale_add(-a * a - b * b, d[3], d[5]));
  }

  /// What the filter's value at each point is multiplied by.
  static constexpr double scale_a = 1 / (2 * a * a * (a * a - b * b));
  static constexpr double scale_b = 1 / (2 * b * b * (b * b - a * a));
  static constexpr double scales[6] = {1 / (a * a * b * b), scale_a, scale_a, scale_b, scale_b, 1};

  WEFT_INLINE static void transform_filter(P (&u)[6], const P (&g)[3]) {
    constexpr double finite_points[5] = {0, a, -a, b, -b};
    u[0] = g[0] * simd::like<P>(scales[0]);
    WEFT_UNROLL
    for (Index at = 1; at < 5; ++at) {
      u[at] = scale_add(finite_points[at], scale_add(finite_points[at], g[2], g[1]), g[0]) * simd::like<P>(scales[at]);
    }
    u[5] = g[2];
  }

  WEFT_INLINE static void transform_output(P (&y)[4], const P (&m)[6]) {
    const P even_a = m[1] + m[2];
    const P odd_a = m[1] - m[2];
    const P even_b = m[3] + m[4];
    const P odd_b = m[3] - m[4];
    y[0] = m[0] + even_a + even_b;
    y[1] = scale_add(b, odd_b, odd_a * simd::like<P>(a));
    y[2] = scale_add(b * b, even_b, even_a * simd::like<P>(a * a));
    y[3] = scale_add(b * b * b, odd_b, scale_add(a * a * a, odd_a, m[5]));
  }
};

/// F(9 - r, r) for any r, which evaluates at 0, ±1, ±2, ±1/2 and infinity. Along one axis, eight points round about as
/// much as six do along two.
struct WinogradLine {
  using P = simd::Pack<float>;
  static constexpr Index points = 8;
  static constexpr Index infinity = points - 1;
  static constexpr double finite_points[infinity] = {0, 1, -1, 2, -2, 0.5, -0.5};
  /// For each point, the reciprocal of the product of its distances from the others.
  static constexpr double scales[infinity] = {1, -2.0 / 9, -2.0 / 9, 1.0 / 90, 1.0 / 90, 32.0 / 45, 32.0 / 45};

  WEFT_INLINE static void transform_input(P (&v)[points], const P (&d)[points]) {
    const auto pair = [&](Index at, double middle, double low) WEFT_INLINE_LAMBDA {
      const P even = scale_add(low, d[2], scale_add(middle, d[4], d[6]));
      const P odd = scale_add(low, d[1], scale_add(middle, d[3], d[5]));
      v[at] = scale_add(finite_points[at], odd, even);
      v[at + 1] = scale_add(finite_points[at + 1], odd, even);
    };
    v[0] = scale_add(5.25, d[4] - d[2], d[0] - d[6]);
    pair(1, -4.25, 1);
    pair(3, -1.25, 0.25);
    pair(5, -5, 4);
    v[infinity] = scale_add(5.25, d[3] - d[5], d[7] - d[1]);
  }

  /// The filter has `taps` coefficients, `step` apart.
  WEFT_INLINE static P transform_filter(Index point, const float* filter, Index step, Index taps) {
    P value = simd::load(filter + (taps - 1) * step);
    if (point == infinity) return value;
    for (Index tap = taps - 1; tap-- > 0;) {
      value = scale_add(finite_points[point], value, simd::load(filter + tap * step));
    }
    return value * simd::like<P>(scales[point]);
  }
};

/// Applies `transform` down the columns of an In × In square that `read(row, col)` gives, then along the rows, and
/// hands each element of the Out × Out result to `write(row, col, value)`.
template <Index Out, Index In, auto transform, class Read, class Write>
WEFT_INLINE void transform_square(Read read, Write write) {
  using P = simd::Pack<float>;
  P halfway[Out][In];
  P result[Out];
  WEFT_UNROLL
  for (Index col = 0; col < In; ++col) {
    P column[In];
    WEFT_UNROLL
    for (Index row = 0; row < In; ++row) column[row] = read(row, col);
    transform(result, column);
    WEFT_UNROLL
    for (Index row = 0; row < Out; ++row) halfway[row][col] = result[row];
  }
  WEFT_UNROLL
  for (Index row = 0; row < Out; ++row) {
    transform(result, halfway[row]);
    WEFT_UNROLL
    for (Index col = 0; col < Out; ++col) write(row, col, result[col]);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
