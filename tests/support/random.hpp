#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "weft/core/dims.hpp"

namespace support {

using weft::Dims;
using weft::Index;

/// SplitMix64. The standard distributions differ between libraries, and a seed must name the same case everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31U);
  }

  /// Both ends are included.
  Index between(Index low, Index high) {
    return low + static_cast<Index>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool one_in(Index count) { return between(1, count) == 1; }

  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<Index>(choices.size()) - 1)];
  }

  /// Floating values lie in [-1, 1); integers span their type.
  template <class T>
  T value() {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(bits());
    } else {
      return static_cast<T>(static_cast<double>(bits() >> 11U) * 0x1p-52 - 1);
    }
  }

  /// From 1 to `most`, with each power of two about equally likely.
  Index extent(Index most) {
    Index doublings = 0;
    while (Index{1} << doublings < most) ++doublings;
    const Index high = weft::detail::lesser(most, Index{1} << between(0, doublings));
    return between(high / 2 + 1, high);
  }

  Dims shuffled(Dims dims) {
    for (Index last = static_cast<Index>(dims.size()) - 1; last > 0; --last) {
      std::swap(dims.values[last], dims.values[between(0, last)]);
    }
    return dims;
  }

  /// A shape of at most `most` elements.
  Dims shape(std::size_t rank, Index most) {
    Dims dims;
    while (dims.size() < rank) dims.push_back(extent(most / dims.product()));
    return shuffled(dims);
  }

 private:
  std::uint64_t state_;
};

/// How many times more cases than usual to run: the environment's WEFT_TEST_EFFORT, or 1.
inline int effort() {
  const char* given = std::getenv("WEFT_TEST_EFFORT");
  return given == nullptr ? 1 : static_cast<int>(weft::detail::greater(1, std::strtol(given, nullptr, 10)));
}

template <class Body>
void for_each_seed(int count, const Body& body) {
  for (int seed = 0; seed < count * effort(); ++seed) {
    CAPTURE(seed);
    Random random(static_cast<std::uint64_t>(seed));
    body(random);
  }
}

}  // namespace support
