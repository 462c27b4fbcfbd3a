#include "weft/simd/memory.hpp"

#include <doctest/doctest.h>

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "support/guarded.hpp"
#include "weft/simd/pick.hpp"
#include "weft/simd/shuffle.hpp"

namespace {

namespace simd = weft::simd;
using support::Guarded;
using weft::Index;
using Numbers = std::vector<int>;

template <class T, std::size_t N>
Numbers lanes_of(simd::Pack<T, N> pack) {
  Numbers values(N);
  for (std::size_t lane = 0; lane < N; ++lane) values[lane] = static_cast<int>(pack.raw[lane]);
  return values;
}

/// `count` numbers from `first`, then zeros up to `size`.
Numbers sequence(Index first, Index step, Index count, Index size = 0) {
  Numbers values(static_cast<std::size_t>(size > count ? size : count));
  for (Index at = 0; at < count; ++at) values[at] = static_cast<int>(first + at * step);
  return values;
}

/// 1, 2, 3 and so on, beside an unreadable page.
template <class T>
struct Counting {
  Guarded memory;
  T* data;

  explicit Counting(Index count, Guarded::Side side = Guarded::Side::after)
      : memory(static_cast<std::size_t>(count) * sizeof(T), side), data(memory.as<T>()) {
    std::iota(data, data + count, T{1});
  }
};

// doctest's macros are slow to compile, so the templates share this one.
void check_equal(const char* what, std::size_t element_size, const Numbers& actual, const Numbers& expected) {
  INFO(doctest::String(what), " of ", actual.size(), " elements of ", element_size, " bytes");
  CHECK(actual == expected);
}

/// At N lanes and at every narrower width that mixed types can need.
template <class T, Index N = simd::lanes<T>>
void check_tails() {
  for (Index count = 1; count <= N; ++count) {
    for (const auto side : {Guarded::Side::before, Guarded::Side::after}) {
      const Counting<T> tail(count, side);
      check_equal("load", sizeof(T), lanes_of(simd::load<T, N>(tail.data, count)), sequence(1, 1, count, N));
      T roomy[N] = {};
      for (T* to : {tail.data, roomy}) simd::store(to, simd::lane_numbers<T, N>(), count);
      check_equal("store", sizeof(T), Numbers(tail.data, tail.data + count), sequence(0, 1, count));
      check_equal("store with room", sizeof(T), Numbers(roomy, roomy + N), sequence(0, 1, count, N));
    }
    const auto kept = simd::keep_first(simd::lane_numbers<T, N>(), count, simd::Pack<T, N>{});
    check_equal("keep_first", sizeof(T), lanes_of(kept), sequence(0, 1, count, N));
  }
  if constexpr (N > 1) check_tails<T, N / 2>();
}

template <class T, Index N>
void check_transpose() {
  const Counting<T> matrix(N * N);
  simd::Pack<T, N> rows[N];
  for (Index row = 0; row < N; ++row) rows[row] = simd::load<T, N>(matrix.data + row * N);
  simd::transpose(rows);
  for (Index row = 0; row < N; ++row) {
    Numbers column;
    for (Index col = 0; col < N; ++col) column.push_back(static_cast<int>(matrix.data[col * N + row]));
    check_equal("transpose", sizeof(T), lanes_of(rows[row]), column);
  }
}

template <std::size_t Step, class T, Index N>
void check_strided_and_interleaved() {
  const Counting<T> sparse((N - 1) * Step + 1);
  check_equal("load_strided", sizeof(T), lanes_of(simd::load_strided<Step, false, T, N>(sparse.data)),
              sequence(1, Step, N));

  simd::Pack<T, N> ways[Step];
  for (std::size_t way = 0; way < Step; ++way) {
    for (Index lane = 0; lane < N; ++lane) ways[way].raw[lane] = static_cast<T>(lane * Step + way);
  }
  const Counting<T> joined(N * Step);
  simd::store_interleaved(joined.data, ways);
  check_equal("interleave", sizeof(T), Numbers(joined.data, joined.data + N * Step), sequence(0, 1, N * Step));
}

template <class T>
constexpr Index square_side = weft::detail::lesser(simd::lanes<T>, 16);

}  // namespace

TEST_CASE("a tail of any length touches nothing beyond it") {
  check_tails<std::uint8_t>();
  check_tails<std::int16_t>();
  check_tails<float>();
  check_tails<double>();
}

TEST_CASE("whole vectors need only their element's alignment") {
  constexpr Index n = simd::lanes<float>;
  for (Index shift = 0; shift < n; ++shift) {
    const Counting<float> row(n + shift, Guarded::Side::before);
    CHECK(lanes_of(simd::load(row.data + shift)) == sequence(1 + shift, 1, n));
    simd::store(row.data + shift, simd::lane_numbers<float>());
    CHECK(Numbers(row.data + shift, row.data + shift + n) == sequence(0, 1, n));
  }
}

TEST_CASE("squares transpose in registers") {
  check_transpose<std::uint8_t, 4>();
  check_transpose<std::uint8_t, 16>();
  check_transpose<std::uint16_t, 4>();
  check_transpose<std::uint16_t, square_side<std::uint16_t>>();
  check_transpose<float, 4>();
  check_transpose<float, square_side<float>>();
  check_transpose<double, square_side<double>>();
}

TEST_CASE("strided loads and interleaving stores end at their last element") {
  check_strided_and_interleaved<2, double, square_side<double>>();
  check_strided_and_interleaved<2, float, square_side<float>>();
  check_strided_and_interleaved<3, float, square_side<float>>();
  check_strided_and_interleaved<4, float, square_side<float>>();
  check_strided_and_interleaved<3, std::uint8_t, 16>();
}

TEST_CASE("lanes reverse, add up and are searched") {
  constexpr Index n = simd::lanes<float>;
  const auto numbers = simd::lane_numbers<float>();
  CHECK(lanes_of(simd::reverse(numbers)) == sequence(n - 1, -1, n));
  CHECK(static_cast<Index>(simd::sum_lanes(numbers)) == n * (n - 1) / 2);
  for (Index lane = 0; lane < n; ++lane) {
    CHECK(simd::first_lane(numbers >= simd::splat(static_cast<float>(lane))) == lane);
  }
  CHECK(simd::first_lane(numbers < simd::splat(0.0F)) >= n);
}

TEST_CASE("a static pattern is picked without reading past its array") {
  const Counting<float> array(11);
  CHECK(lanes_of(simd::pick<4, simd::Every<7>, 11>(array.data)) == Numbers{8, 9, 10, 11});
  CHECK(lanes_of(simd::pick<4, simd::Every<0, 2>, 11>(array.data)) == Numbers{1, 3, 5, 7});
  CHECK(lanes_of(simd::pick<4, simd::Every<1, 3>, 11>(array.data)) == Numbers{2, 5, 8, 11});
  CHECK(lanes_of(simd::pick<4, simd::Every<10, 0>, 11>(array.data)) == Numbers{11, 11, 11, 11});
}
