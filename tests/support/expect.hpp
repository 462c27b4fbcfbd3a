#pragma once

#include <doctest/doctest.h>

#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <limits>
#include <ostream>
#include <random>
#include <vector>
#include <weft/weft.hpp>

/// Checks that the statement throws a weft::Error whose message holds `text`.
#define CHECK_FAILS(text, ...) \
  CHECK_THROWS_WITH_AS(static_cast<void>(__VA_ARGS__), doctest::Contains(text), weft::Error)

namespace expect {

using weft::Index;

inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
inline constexpr float infinity = std::numeric_limits<float>::infinity();

/// Past four of the widest float vectors and one of bytes, so that both a loop's body and every tail are met.
inline constexpr Index longest_row = 67;

/// A shape and its elements in row-major order. Long double holds every element type exactly.
struct Values {
  std::vector<Index> shape;
  std::vector<long double> elements;
  long double tolerance = 0;

  /// NaN equals NaN.
  [[gnu::noinline]] friend bool operator==(const Values& a, const Values& b) {
    bool equal = a.shape == b.shape && a.elements.size() == b.elements.size();
    for (std::size_t at = 0; equal && at < a.elements.size(); ++at) {
      const long double x = a.elements[at];
      const long double y = b.elements[at];
      equal = x == y || (std::isnan(x) && std::isnan(y)) || std::abs(x - y) <= a.tolerance + b.tolerance;
    }
    return equal;
  }

  friend std::ostream& operator<<(std::ostream& out, const Values& values) {
    out << "shape";
    for (const Index extent : values.shape) out << ' ' << extent;
    out << ':';
    out.precision(10);
    for (std::size_t at = 0; at < values.elements.size() && at < 80; ++at) out << ' ' << values.elements[at];
    return out;
  }
};

/// Reads strided memory without any of weft's loops or iterators.
template <class T>
[[gnu::noinline]] Values read(const T* data, const weft::Dims& shape, const weft::Dims& strides) {
  Values values{{shape.begin(), shape.end()}, {}};
  for (Index number = 0; number < shape.product(); ++number) {
    Index offset = 0;
    Index rest = number;
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) offset += rest % shape[axis] * strides[axis];
    values.elements.push_back(static_cast<long double>(data[offset]));
  }
  return values;
}

template <weft::Expr E>
[[gnu::noinline]] Values values_of(const E& e) {
  if constexpr (requires { e.data(); }) {
    return read(e.data(), e.shape(), e.strides());
  } else {
    return values_of(weft::eval(e));
  }
}

/// The same numbers in one braced list for every rank.
[[gnu::noinline]] inline Values shaped(std::initializer_list<Index> shape, std::initializer_list<long double> elements,
                                       long double tolerance = 0) {
  return {shape, elements, tolerance};
}

[[gnu::noinline]] inline Values row(std::initializer_list<long double> elements, long double tolerance = 0) {
  return {{static_cast<Index>(elements.size())}, elements, tolerance};
}

/// A matrix whose element (i, j) is `element(i, j)`.
template <class Element>
Values matrix(Index rows, Index cols, const Element& element) {
  Values values{{rows, cols}, {}};
  for (Index at = 0; at < rows * cols; ++at) values.elements.push_back(element(at / cols, at % cols));
  return values;
}

/// 0, 1, 2 and so on.
template <class T = float, std::size_t Rank>
[[gnu::noinline]] weft::Tensor<T, Rank> counting_up(const weft::Extent (&shape)[Rank]) {
  auto tensor = weft::empty<T>(shape);
  for (Index at = 0; at < tensor.size(); ++at) tensor.data()[at] = static_cast<T>(at);
  return tensor;
}

/// Whole numbers from -4 to 4, whose sums and products are exact in any order.
template <class T = float, std::size_t Rank>
[[gnu::noinline]] weft::Tensor<T, Rank> small_integers(const weft::Extent (&shape)[Rank], unsigned seed) {
  std::minstd_rand random(seed);
  auto tensor = weft::empty<T>(shape);
  for (T& value : tensor) value = static_cast<T>(static_cast<int>(random() % 9) - 4);
  return tensor;
}

/// The matrix product by its definition.
[[gnu::noinline]] inline Values product(const Values& a, const Values& b) {
  const Index depth = a.shape[1];
  const Index cols = b.shape[1];
  return matrix(a.shape[0], cols, [&](Index i, Index j) {
    double sum = 0;
    for (Index k = 0; k < depth; ++k) {
      sum += static_cast<double>(a.elements[i * depth + k]) * static_cast<double>(b.elements[k * cols + j]);
    }
    return sum;
  });
}

template <class Tensor>
bool same_bits(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && std::memcmp(a.data(), b.data(), a.size() * sizeof(*a.data())) == 0;
}

template <class E, class T>
inline constexpr bool has_type = std::same_as<weft::value_t<E>, T>;

}  // namespace expect
