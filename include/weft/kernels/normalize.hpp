#pragma once

#include <cstdint>

#include "weft/core/array.hpp"
#include "weft/core/parallel.hpp"
#include "weft/kernels/map.hpp"
#include "weft/kernels/moments.hpp"
#include "weft/kernels/precompiled.hpp"

// The row kernel under layer norm, RMS norm and group norm.

namespace weft::detail::inline WEFT_ISA {

/// How a dense array is normalised. A row is `channels` runs of `run` elements, and each run has its gamma and beta.
/// Those start over after `groups` rows.
template <class T>
struct NormPlan {
  Index channels;
  Index run;
  Index groups;
  T eps;
  bool centred;    ///< whether the mean is subtracted
  const T* gamma;  ///< may be null
  const T* beta;   ///< may be null
};

/// `1 / sqrt(variance + eps)`, where `share` is 1 / the number of terms.
template <class P, class T>
WEFT_INLINE P inverse_deviation(P deviations, T share, T eps) {
  return simd::like<P>(1) / simd::sqrt(simd::mul_add(deviations, simd::like<P>(share), simd::like<P>(eps)));
}

/// Takes a row's `x` to `(x - pivot) * scale + shift`.
template <class T>
struct Standardizer {
  T pivot, scale, shift;
  std::uintptr_t ahead;  ///< how many bytes after the row lies the one to prefetch

  /// `gamma(at, count)` and `beta(at, count)` give a vector each.
  WEFT_INLINE void apply(T* out, const T* in, Index length, auto gamma, auto beta) const {
    const auto from = simd::splat(pivot);
    const auto times = simd::splat(scale);
    const auto plus = simd::splat(shift);
    const std::uintptr_t later = reinterpret_cast<std::uintptr_t>(in) + ahead;
    simd::for_each_vector<simd::lanes<T>>(length, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
      simd::prefetch<1>(later + static_cast<std::uintptr_t>(at) * sizeof(T));
      const auto standard = simd::mul_add(simd::load<T>(in + at, count) - from, times, plus);
      simd::store(out + at, simd::mul_add(standard, gamma(at, count), beta(at, count)), count);
    });
  }
};

template <class T>
WEFT_INLINE void write_normalized(T* out, const T* in, const Standardizer<T>& row, const NormPlan<T>& plan,
                                  Index first_channel) {
  const auto repeated = [](T value) WEFT_INLINE_LAMBDA {
    return [=](Index /*at*/, auto /*count*/) WEFT_INLINE_LAMBDA { return simd::splat(value); };
  };
  const auto each = [=](const T* values) WEFT_INLINE_LAMBDA {
    return [=](Index at, auto count) WEFT_INLINE_LAMBDA { return simd::load<T>(values + first_channel + at, count); };
  };
  constexpr T nothing = -T{0};  // the only addend that keeps both zeros
  if (plan.gamma == nullptr && plan.beta == nullptr) {
    row.apply(out, in, plan.channels * plan.run, repeated(1), repeated(nothing));
  } else if (plan.run > 1) {
    for (Index channel = 0; channel < plan.channels; ++channel) {
      row.apply(out + channel * plan.run, in + channel * plan.run, plan.run,
                repeated(plan.gamma != nullptr ? plan.gamma[first_channel + channel] : 1),
                repeated(plan.beta != nullptr ? plan.beta[first_channel + channel] : nothing));
    }
  } else if (plan.beta == nullptr) {
    row.apply(out, in, plan.channels, each(plan.gamma), repeated(nothing));
  } else if (plan.gamma == nullptr) {
    row.apply(out, in, plan.channels, repeated(1), each(plan.beta));
  } else {
    row.apply(out, in, plan.channels, each(plan.gamma), each(plan.beta));
  }
}

/// The sum of each row's squares in one lane.
template <class T>
WEFT_INLINE simd::Pack<T> short_row_squares(const ShortRows<T>& rows) {
  using P = simd::Pack<T>;
  P squares[P::size];
  rows.fold(
      P{}, [](P& total, Index /*row*/, P x, auto /*count*/) WEFT_INLINE_LAMBDA { total = simd::mul_add(x, x, total); },
      [&](Index row, P total) WEFT_INLINE_LAMBDA { squares[row] = total; });
  return fold_lanes_of_each(squares, SumFold{});
}

template <class T>
WEFT_NOINLINE void normalize_short_rows(const Grid<T>& out, const Grid<const T>& in, Index begin, Index end,
                                        const NormPlan<T>& plan) {
  using P = simd::Pack<T>;
  constexpr Index n = simd::lanes<T>;
  const Index length = plan.channels * plan.run;
  const T share = 1 / static_cast<T>(length);
  const auto ahead = static_cast<std::uintptr_t>(n * in.row_step) * sizeof(T);
  Index group = begin % plan.groups;
  for (Index first = begin; first < end; first += n) {
    const ShortRows<T> rows = {in.at(first, 0), in.row_step, lesser(n, end - first), length};
    T pivots[n];
    T scales[n];
    T shifts[n];
    const auto moments = plan.centred ? short_row_moments(rows) : Moments<P>{{}, {}, short_row_squares(rows)};
    const P scale = inverse_deviation(moments.deviations, share, plan.eps);
    simd::store(pivots, moments.pivot);
    simd::store(scales, scale);
    simd::store(shifts, plan.centred ? -moments.offset * scale : -P{});
    for (Index row = 0; row < rows.count; ++row) {
      write_normalized<T>(out.at(first + row, 0), in.at(first + row, 0), {pivots[row], scales[row], shifts[row], ahead},
                          plan, group * plan.channels);
      group = group + 1 == plan.groups ? 0 : group + 1;
    }
  }
}

template <class T>
WEFT_NOINLINE void normalize_long_rows(const Grid<T>& to, const Grid<const T>& from, Index begin, Index end,
                                       const NormPlan<T>& given) {
  // Local copies stay in registers across the stores.
  const Grid<T> out = to;
  const Grid<const T> in = from;
  const NormPlan<T> plan = given;
  const Index length = plan.channels * plan.run;
  const T share = 1 / static_cast<T>(length);
  // A row's statistics end in slow steps across lanes. Measuring one row ahead of the writing overlaps those steps.
  // The writing in turn fetches the row after that, so that reads and writes are under way together.
  // Rows that would not stay in L1 until then, or that come from memory, are fetched as they are measured instead.
  const auto row_bytes = static_cast<std::uintptr_t>(length) * sizeof(T);
  const bool streams = row_bytes > 8192 || static_cast<std::uintptr_t>(end - begin) * row_bytes > (8U << 20U);
  const std::uintptr_t ahead = streams ? 0 : static_cast<std::uintptr_t>(2 * in.row_step) * sizeof(T);
  Index group = begin % plan.groups;
  Standardizer<T> due{};
  for (Index row = begin;; ++row) {
    const T* values = in.at(lesser(row, end - 1), 0);
    const T pivot = plan.centred ? first_pivot(values) : 0;
    const auto lanes = lane_distances(values, row < end ? length : 0, pivot, streams ? stream_ahead : 0);
    if (row > begin) {
      write_normalized(out.at(row - 1, 0), in.at(row - 1, 0), due, plan, group * plan.channels);
      group = group + 1 == plan.groups ? 0 : group + 1;
    }
    if (row == end) return;
    const auto moments = plan.centred ? row_moments(values, length, share, pivot, lanes)
                                      : Moments<T>{0, 0, simd::sum_lanes(lanes.squares)};
    const T scale = inverse_deviation(simd::like<RowTotal<T>>(moments.deviations), share, plan.eps).raw[0];
    due = {moments.pivot, scale, plan.centred ? -moments.offset * scale : -T{0}, ahead};
  }
}

template <class T>
WEFT_INLINE void normalize_rows(const Grid<T>& out, const Grid<const T>& in, Index begin, Index end,
                                const NormPlan<T>& plan) {
  (plan.channels * plan.run <= longest_short_row<T> ? normalize_short_rows<T> : normalize_long_rows<T>)(out, in, begin,
                                                                                                        end, plan);
}

/// For `count` elements, which are too few for a second thread.
template <class T>
WEFT_INLINE void normalize_dense(T* out, const T* in, Index count, const NormPlan<T>& plan) {
  const Index length = plan.channels * plan.run;
  normalize_rows<T>({out, length, 1}, {in, length, 1}, 0, count == length ? 1 : count / length, plan);
}

/// A parameter's elements in row-major order.
template <class T>
const T* dense_elements(Scratch& scratch, const Array& array) {
  if (array.layout.is_contiguous()) return array.as<const T>();
  return dense_in_order<T>(scratch, array, natural_order(array.rank())).template as<const T>();
}

/// `array` as a matrix with contiguous rows of `length`. Its data is null if strides cannot express that.
template <class T>
Grid<T> as_rows(const Array& array, Index length) {
  if (array.layout.is_contiguous()) return {array.as<T>(), length, 1};
  const auto matrix = array.layout.reshape({array.count() / length, length});
  if (!matrix || matrix->strides[1] != 1) return {};
  return {array.as<T>(), matrix->strides[0], 1};
}

/// `out` may be the same elements as `in`, and is not empty.
template <class T>
WEFT_NOINLINE void normalize(const Array& out, const Array& in, const NormPlan<T>& plan) {
  Scratch scratch;
  const Index count = in.count();
  const Index length = plan.channels * plan.run;
  Grid<const T> values = as_rows<const T>(in, length);
  if (values.data == nullptr) values = {dense_elements<T>(scratch, in), length, 1};
  Grid<T> result = as_rows<T>(out, length);
  const bool direct = result.data != nullptr;
  if (!direct) result = {scratch.take<T>(count), length, 1};
  parallel_for(count / length, static_cast<double>(count) * 4 / simd::lanes<T>,
               [&](Index begin, Index end) { normalize_rows(result, values, begin, end, plan); });
  if (!direct) copy<T>(out, array_of(result.data, out.shape()));
}

/// The mean and `inverse_deviation` of each row of `length` elements.
template <class T>
WEFT_NOINLINE void norm_statistics(T* means, T* inverses, const Array& in, Index length, T eps) {
  Scratch scratch;
  const T* values = dense_elements<T>(scratch, in);
  const Index rows = in.count() / length;
  T* offsets = scratch.take<T>(rows);
  const T share = 1 / static_cast<T>(length);
  parallel_for(rows, static_cast<double>(in.count()) * 2 / simd::lanes<T>, [&](Index begin, Index end) {
    measure_rows<T>({means + begin, offsets + begin, inverses + begin}, values + begin * length, length, end - begin,
                    length);
    simd::for_each_vector<simd::lanes<T>>(end - begin, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
      const Index row = begin + at;
      simd::store(means + row, simd::load<T>(means + row, count) + simd::load<T>(offsets + row, count), count);
      simd::store(inverses + row, inverse_deviation(simd::load<T>(inverses + row, count), share, eps), count);
    });
  });
}

}  // namespace weft::detail::inline WEFT_ISA
