#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

#include "weft/kernels/gather.hpp"
#include "weft/simd/convert.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Folds `term(|x|)` over a row, in double, where no float's square overflows.
template <class T, class Term, class Fold>
WEFT_INLINE double fold_magnitudes(const T* row, Index length, Term term, Fold fold) {
  constexpr Index n = simd::lanes<double>;
  simd::Pack<double> chain{};
  simd::Pack<double> other{};
  simd::for_each_vector<n>(length, [&](Index first, auto count) WEFT_INLINE_LAMBDA {
    const auto size = simd::abs(simd::convert<double, T>(simd::load_elements<T, n>(row + first, count)));
    chain = std::exchange(other, fold(chain, term(size)));
  });
  return simd::fold_lanes(fold(chain, other), fold);
}

template <class T>
double norm_of_row(const T* row, Index length, double power) {
  const auto add = [](auto a, auto b) WEFT_INLINE_LAMBDA { return a + b; };
  const auto larger = [](auto a, auto b) WEFT_INLINE_LAMBDA { return simd::maximum(a, b); };
  const auto itself = [](auto x) WEFT_INLINE_LAMBDA { return x; };
  const auto squared = [](auto x) WEFT_INLINE_LAMBDA { return x * x; };
  if (power == 2) return std::sqrt(fold_magnitudes(row, length, squared, add));
  if (power == 1) return fold_magnitudes(row, length, itself, add);
  if (power == std::numeric_limits<double>::infinity()) return fold_magnitudes(row, length, itself, larger);
  double sum = 0;
  for (Index at = 0; at < length; ++at) {
    sum += std::pow(std::abs(static_cast<double>(static_cast<TypeOf<computed_in(dtype_v<T>)>>(row[at]))), power);
  }
  return std::pow(sum, 1 / power);
}

template <class T>
void limit_norm(T* row, Index length, double max_norm, double power) {
  using Computed = TypeOf<computed_in(dtype_v<T>)>;
  constexpr Index n = simd::lanes<Computed>;
  const double norm = norm_of_row(row, length, power);
  if (!(norm > max_norm)) return;
  const auto scale = simd::splat(static_cast<Computed>(max_norm / (norm + 1e-7)));
  simd::for_each_vector<n>(length, [&](Index first, auto count) WEFT_INLINE_LAMBDA {
    const auto scaled = simd::load_elements<T, n>(row + first, count) * scale;
    simd::store_elements(row + first, simd::convert<T, Computed>(scaled), count);
  });
}

/// Scales down each row of `weight` that `indices` lists and whose norm exceeds `max_norm`, once.
template <class T>
void renorm_rows(const Array& weight, std::span<const Index> indices, double max_norm, double power) {
  const Index rows = weight.shape()[0];
  const Index length = weight.shape()[1];
  const auto count = static_cast<Index>(indices.size());
  check_indices("embedding_renorm", indices.data(), count, rows, true);
  if (length == 0) return;

  Scratch scratch;
  auto* seen = scratch.take<std::uint64_t>(ceil_div(rows, 64));
  auto* distinct = scratch.take<Index>(count);
  Index distinct_count = 0;
  const IndexedAxis axis = {rows, 1};
  // Clearing only the words in use keeps the cost independent of the table's size.
  for (const Index index : indices) seen[axis.offset(index) / 64] = 0;
  for (const Index index : indices) {
    const Index row = axis.offset(index);
    const std::uint64_t bit = std::uint64_t{1} << (row % 64);
    if ((seen[row / 64] & bit) == 0) distinct[distinct_count++] = row;
    seen[row / 64] |= bit;
  }

  const Index step = weight.strides()[1];
  parallel_for(distinct_count, static_cast<double>(distinct_count * length) / 2, [&](Index begin, Index end) {
    Scratch local;
    T* staged = step == 1 ? nullptr : local.take<T>(length);
    for (Index number = begin; number < end; ++number) {
      T* row = weight.as<T>() + distinct[number] * weight.strides()[0];
      if (step != 1) copy_block<T>({staged, 0, 1}, {row, 0, step}, 1, length);
      limit_norm(step == 1 ? row : staged, length, max_norm, power);
      if (step != 1) copy_block<T>({row, 0, step}, {staged, 0, 1}, 1, length);
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA
