#include <array>
#include <concepts>
#include <span>
#include <utility>
#include <vector>
#include <weft/io/span.hpp>

#include "support/expect.hpp"

TEST_CASE("from_span borrows a range, with its constness and static size") {
  std::vector<float> numbers = {1, 2, 3};
  auto view = weft::from_span(numbers);
  static_assert(std::same_as<decltype(view), weft::View<float, 1>>);
  static_assert(std::same_as<decltype(weft::from_span(std::as_const(numbers))), weft::View<const float, 1>>);
  view(1) = 7;
  CHECK(numbers[1] == 7);
  CHECK(expect::values_of(weft::from_span(std::span(numbers).subspan(1))) == expect::row({7, 3}));

  std::array<int, 2> pair = {4, 5};
  static_assert(weft::extents_v<decltype(weft::from_span(pair))> == weft::Dims{2});
  const weft::View<const int, 1> plain = weft::from_span(pair);
  CHECK(plain.data() == pair.data());
  CHECK(weft::from_span(std::span<float>()).size() == 0);
}

TEST_CASE("to_span gives contiguous elements, with their constness and static size") {
  auto matrix = expect::counting_up({2, 3});
  weft::Shaped<int, 2, 2> small;
  static_assert(std::same_as<decltype(weft::to_span(matrix)), std::span<float>>);
  static_assert(std::same_as<decltype(weft::to_span(std::as_const(small))), std::span<const int, 4>>);
  CHECK(weft::to_span(matrix).data() == matrix.data());
  CHECK(weft::to_span(matrix).size() == 6);
  CHECK(weft::to_span(small(1)).data() == &small(1, 0));
  const auto row = matrix(1);
  CHECK(weft::to_span(row).front() == 3);
  const auto column = matrix(weft::whole, 1);
  CHECK_FAILS("not contiguous", weft::to_span(column));
}

TEST_CASE("an assignment sees that two spans overlap") {
  std::vector<float> numbers = {0, 1, 2, 3, 4};
  weft::from_span(std::span(numbers).last(4)) = weft::from_span(std::span(numbers).first(4));
  CHECK(numbers == std::vector<float>{0, 0, 1, 2, 3});
}
