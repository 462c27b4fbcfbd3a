#include <cstdint>
#include <type_traits>
#include <utility>

#include "support/expect.hpp"

using namespace weft;
using namespace expect;

// The expected values are NumPy's.

TEST_CASE("ranges count from the back and are clipped") {
  const auto x = counting_up({7});
  CHECK(values_of(x(range(2, 5))) == row({2, 3, 4}));
  CHECK(values_of(x(range(-3, none))) == row({4, 5, 6}));
  CHECK(values_of(x(range(none, -2))) == row({0, 1, 2, 3, 4}));
  CHECK(values_of(x(range(1, 100, 2))) == row({1, 3, 5}));
  CHECK(values_of(x(range(-100, 3))) == row({0, 1, 2}));
  CHECK(values_of(x(range(5, 2))) == row({}));
  CHECK(values_of(x(range(7, none))) == row({}));
  CHECK(values_of(x(range(0, 7, 100))) == row({0}));
  CHECK(values_of(x(range(5, 1, -2))) == row({5, 3}));
  CHECK(values_of(x(range(none, 2, -1))) == row({6, 5, 4, 3}));
  CHECK(values_of(x(range(100, -100, -3))) == row({6, 3, 0}));
  CHECK(values_of(x(range(-1, -8, -1))) == row({6, 5, 4, 3, 2, 1, 0}));
  CHECK(values_of(x(range(2, 5, -1))) == row({}));
  CHECK(values_of(x(range(-8, none, -1))) == row({}));
  CHECK_FAILS("step must not be 0", range(0, 1, 0));
}

TEST_CASE("tensors and expressions slice, permute and reshape alike") {
  const auto check = [](const auto& y) {
    CHECK(y(1, -1, 2) == 22);
    CHECK(values_of(y(whole, -1)) == shaped({2, 4}, {8, 9, 10, 11, 20, 21, 22, 23}));
    CHECK(values_of(y(ellipsis, 2)) == shaped({2, 3}, {2, 6, 10, 14, 18, 22}));
    CHECK(values_of(y(1, ellipsis, range(none, none, -2))) == shaped({3, 2}, {15, 13, 19, 17, 23, 21}));
    CHECK(values_of(y(whole, newaxis, 1, range(1, 3))) == shaped({2, 1, 2}, {5, 6, 17, 18}));
    CHECK(values_of(y(1, 2, 3, ellipsis)) == shaped({}, {23}));
    CHECK(values_of(y(whole, range(5, none))) == shaped({2, 0, 4}, {}));
    CHECK(values_of(flip(y, 0)(whole, range(1, none), range(0, 4, 3))) ==
          shaped({2, 2, 2}, {16, 19, 20, 23, 4, 7, 8, 11}));
    CHECK(values_of(permute(y, {2, 0, 1})(1)) == shaped({2, 3}, {1, 5, 9, 13, 17, 21}));
    CHECK(values_of(transpose(y)(3)) == shaped({3, 2}, {3, 15, 7, 19, 11, 23}));
    CHECK(values_of(transpose(y, 0, -1)(0)) == shaped({3, 2}, {0, 12, 4, 16, 8, 20}));
    CHECK(values_of(reshape(transpose(y)(3), {2, -1})) == shaped({2, 3}, {3, 15, 7, 19, 11, 23}));
    CHECK(values_of(squeeze(unsqueeze(y(0, 0), 1), -1)) == row({0, 1, 2, 3}));
  };
  check(counting_up({2, 3, 4}));
  check(reshape(counting_up({6}) * 4, {2, 3, 1}) + counting_up({4}));
  check(Shaped<float, 2, 3, 4>(counting_up({2, 3, 4})));
}

TEST_CASE("a slice shares and writes through") {
  Tensor<float, 2> a = zeros({2, 3});
  auto first = a(0);
  auto second = a(1);
  const auto copy = first;
  copy = 1;
  second() = first;
  second += counting_up({3});
  a(whole, 0) = a(whole, 2);
  reshape(a, {6})(1) = 8;
  CHECK(values_of(a) == shaped({2, 3}, {1, 8, 1, 3, 2, 3}));
  a() = counting_up({3});
  CHECK(values_of(a) == shaped({2, 3}, {0, 1, 2, 0, 1, 2}));

  using Row = decltype(first);
  static_assert(!std::is_assignable_v<Row&, const Row&> && !std::is_assignable_v<Row&, Row>);
  static_assert(!std::is_swappable_v<Row> && !std::is_swappable_v<View<float, 1>>);
  static_assert(std::same_as<decltype(std::as_const(a)(0).data()), const float*>);
}

TEST_CASE("assignment under a mask") {
  Tensor<float, 2> a = counting_up({2, 3});
  a(a > 3) = -1;
  CHECK(values_of(a) == shaped({2, 3}, {0, 1, 2, 3, -1, -1}));
  a(a < 0) = counting_up({2, 3});
  a(a > 2) *= 10;
  a(0)(a(1) > 30) += 5;
  CHECK(values_of(a) == shaped({2, 3}, {0, 6, 7, 30, 40, 50}));
  Shaped<std::uint8_t, 3> small = {1, 2, 3};
  small(small != 2) = 255;
  CHECK(values_of(small) == row({255, 2, 255}));
}

TEST_CASE("a tensor or slice that is assigned to a View is written through it") {
  float memory[3] = {};
  View<float, 1> view(memory, {3});
  Tensor<float, 2> a = counting_up({2, 3});
  view = a(1);
  CHECK(values_of(view) == row({3, 4, 5}));
  View<float, 2>(memory, {1, 3}) = counting_up({1, 3})();
  CHECK(values_of(view) == row({0, 1, 2}));
  static_assert(std::is_assignable_v<View<float, 2>&, Tensor<float, 2>&>);
}
