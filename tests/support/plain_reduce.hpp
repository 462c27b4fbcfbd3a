#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "support/plain.hpp"

namespace support {

/// A row-major array cut along some axes: term `t` of slice `s` is at `starts[s] + terms[t]`.
struct Slices {
  std::vector<Index> starts;
  std::vector<Index> terms;

  Slices(const Dims& shape, const Dims& axes) {
    Dims kept = shape;
    Dims reduced = Dims::filled(shape.size(), 1);
    for (const Index axis : axes) std::swap(kept.values[axis], reduced.values[axis]);
    Dims strides = Dims::filled(shape.size(), 1);
    for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
    starts = offsets_of(kept, strides);
    terms = offsets_of(reduced, strides);
  }
};

/// Integers wrap.
template <class T>
std::vector<T> plain_sum(const std::vector<T>& x, const Slices& slices) {
  using Sum = std::conditional_t<std::is_integral_v<T>, std::uint64_t, long double>;
  std::vector<T> sums;
  for (const Index start : slices.starts) {
    Sum sum = 0;
    for (const Index term : slices.terms) sum += static_cast<Sum>(x[start + term]);
    sums.push_back(static_cast<T>(sum));
  }
  return sums;
}

template <class T>
struct Extremes {
  std::vector<T> values;
  std::vector<Index> positions;
};

enum class Seek { max, min };

/// The first NaN of each slice, or else the first extreme.
template <class T>
Extremes<T> plain_extremes(const std::vector<T>& x, const Slices& slices, Seek seek) {
  Extremes<T> found;
  for (const Index start : slices.starts) {
    T best = x[start];
    std::size_t position = 0;
    for (std::size_t term = 1; term < slices.terms.size() && !std::isnan(best); ++term) {
      const T value = x[start + slices.terms[term]];
      if (std::isnan(value) || (seek == Seek::max ? value > best : value < best)) {
        best = value;
        position = term;
      }
    }
    found.values.push_back(best);
    found.positions.push_back(static_cast<Index>(position));
  }
  return found;
}

template <class T>
std::vector<T> plain_softmax(const std::vector<T>& x, const Slices& slices) {
  const std::vector<T> peaks = plain_extremes(x, slices, Seek::max).values;
  std::vector<T> result(x.size());
  for (std::size_t slice = 0; slice < peaks.size(); ++slice) {
    const Index start = slices.starts[slice];
    const auto power = [&](Index term) { return std::exp(static_cast<double>(x[start + term]) - peaks[slice]); };
    long double total = 0;
    for (const Index term : slices.terms) total += power(term);
    for (const Index term : slices.terms) result[start + term] = static_cast<T>(power(term) / total);
  }
  return result;
}

}  // namespace support
