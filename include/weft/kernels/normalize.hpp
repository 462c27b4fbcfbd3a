#pragma once

#include "weft/core/array.hpp"
#include "weft/core/parallel.hpp"
#include "weft/kernels/map.hpp"
#include "weft/kernels/moments.hpp"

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

/// Takes a row's `x` to `(x - pivot) * scale + shift`.
template <class T>
struct Standardizer {
  T pivot, scale, shift;

  /// `share` is 1 / length.
  WEFT_INLINE static Standardizer of(const T* row, Index length, T share, const NormPlan<T>& plan) {
    const Moments<T> moments = plan.centred ? row_moments(row, length, share)
                                            : Moments<T>{0, 0, row_distances<T>(row, length, 0).squares.raw[0]};
    const auto lanes = [](T value) WEFT_INLINE_LAMBDA { return simd::like<RowTotal<T>>(value); };
    const T scale = 1 / simd::sqrt(simd::mul_add(lanes(moments.deviations), lanes(share), lanes(plan.eps))).raw[0];
    return {moments.pivot, scale, plan.centred ? -moments.offset * scale : -T{0}};
  }

  /// `gamma(at, count)` and `beta(at, count)` give a vector each.
  WEFT_INLINE void apply(T* out, const T* in, Index length, auto gamma, auto beta) const {
    const auto from = simd::splat(pivot);
    const auto times = simd::splat(scale);
    const auto plus = simd::splat(shift);
    simd::for_each_vector<simd::lanes<T>>(length, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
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

template <class T>
WEFT_NOINLINE void normalize_rows(T* out, const T* in, Index begin, Index end, const NormPlan<T> plan) {
  const Index length = plan.channels * plan.run;
  const T share = 1 / static_cast<T>(length);
  // A row's statistics end in slow steps across lanes. Measuring some rows ahead of the writing overlaps those steps.
  constexpr Index room = 8;
  const Index ahead = greater(1, lesser(room - 1, 512 / length));
  Standardizer<T> waiting[room];
  Index group = begin % plan.groups;
  for (Index row = begin; row < end + ahead; ++row) {
    if (row < end) waiting[row % room] = Standardizer<T>::of(in + row * length, length, share, plan);
    if (const Index due = row - ahead; due >= begin) {
      write_normalized(out + due * length, in + due * length, waiting[due % room], plan, group * plan.channels);
      group = group + 1 == plan.groups ? 0 : group + 1;
    }
  }
}

/// A parameter's elements in row-major order.
template <class T>
const T* dense_elements(Scratch& scratch, const Array& array) {
  if (array.layout.is_contiguous()) return array.as<const T>();
  return dense_in_order<T>(scratch, array, natural_order(array.rank())).template as<const T>();
}

/// `out` may be the same elements as `in`, and is not empty.
template <class T>
WEFT_NOINLINE void normalize(const Array& out, const Array& in, const NormPlan<T>& plan) {
  Scratch scratch;
  const T* values = dense_elements<T>(scratch, in);
  const Index count = in.count();
  const bool direct = out.layout.is_contiguous();
  T* result = direct ? out.as<T>() : scratch.take<T>(count);
  parallel_for(count / (plan.channels * plan.run), static_cast<double>(count) * 4 / simd::lanes<T>,
               [&](Index begin, Index end) { normalize_rows(result, values, begin, end, plan); });
  if (!direct) copy<T>(out, array_of(result, out.shape()));
}

}  // namespace weft::detail::inline WEFT_ISA
