#pragma once

#include <cmath>
#include <cstddef>
#include <random>
#include <vector>

#include "support/expect.hpp"

// Statistics of rows by their definitions, in long double.

namespace expect {

using Row = std::vector<long double>;

/// Uniform within 1 of `centre`, and different at each call.
template <std::size_t Rank>
[[gnu::noinline]] weft::Tensor<float, Rank> noise(const weft::Extent (&shape)[Rank], float centre = 0) {
  static std::minstd_rand random;
  auto tensor = weft::empty<float>(shape);
  for (float& value : tensor) value = centre + static_cast<float>(random() % 20001) / 10000 - 1;
  return tensor;
}

/// Lets `change` rewrite each run of `length` elements, by default each row.
template <class Change>
Values map_rows(Values values, long double tolerance, const Change& change, Index length = 0) {
  if (length == 0) length = values.shape.back();
  for (auto first = values.elements.begin(); first != values.elements.end(); first += length) {
    Row row(first, first + length);
    change(row);
    std::copy(row.begin(), row.end(), first);
  }
  values.tolerance = tolerance;
  return values;
}

inline Values reduce_rows(const Values& values, long double (*reduce)(const Row&), long double tolerance) {
  Values results{{values.shape.begin(), values.shape.end() - 1}, {}, tolerance};
  map_rows(values, 0, [&](const Row& row) { results.elements.push_back(reduce(row)); });
  return results;
}

inline long double average(const Row& row) {
  long double total = 0;
  for (const long double value : row) total += value;
  return total / row.size();
}

inline long double variance(const Row& row) {
  const long double mean = average(row);
  long double total = 0;
  for (const long double value : row) total += (value - mean) * (value - mean);
  return total / row.size();
}

inline long double log_sum_exp(const Row& row) {
  long double total = 0;
  for (const long double value : row) total += std::exp(value);
  return std::log(total);
}

}  // namespace expect
