#include <cmath>
#include <cstdint>
#include <limits>

#include "support/expect.hpp"

using namespace weft;
using namespace expect;

namespace {

template <class T>
using Row = Tensor<T, 1>;

/// Checks `formula` on rows of every length that hold `special` at each position in turn, and 2 elsewhere.
template <class Formula>
void check_everywhere(float special, long double at_special, long double elsewhere, const Formula& formula) {
  for (Index length = 1; length <= longest_row; ++length) {
    for (Index position = 0; position < length; ++position) {
      Row<float> x = full({length}, 2.0F);
      x(position) = special;
      Values expected{{length}, std::vector<long double>(length, elsewhere)};
      expected.elements[position] = at_special;
      REQUIRE(values_of(formula(x)) == expected);
    }
  }
}

}  // namespace

TEST_CASE("shapes broadcast from the right") {
  CHECK(values_of(counting_up({2, 1}) - counting_up({3})) == shaped({2, 3}, {0, -1, -2, 1, 0, -1}));
  CHECK(values_of(ones({1, 4}) - ones({0, 1})) == shaped({0, 4}, {}));
  CHECK(values_of(ones({}) - full({}, 3.0F)) == shaped({}, {-2}));
}

TEST_CASE("integers wrap, division is true, and bools add as or") {
  const Row<std::int8_t> x = {100, 12, 16, -128};
  CHECK(values_of(x + x) == row({-56, 24, 32, 0}));
  CHECK(values_of(x * x) == row({16, -112, 0, 0}));
  CHECK(values_of(abs(x)) == row({100, 12, 16, -128}));
  CHECK(values_of(-x) == row({-100, -12, -16, -128}));
  CHECK(values_of(Row<int>{7, 1, 0} / Row<int>{2, 0, 0}) == row({3.5, infinity, not_a_number}));
  const Row<bool> a = {false, false, true, true};
  const Row<bool> b = {false, true, false, true};
  CHECK(values_of(a + b) == row({0, 1, 1, 1}));
  CHECK(values_of(a * b) == row({0, 0, 0, 1}));
  CHECK(values_of((a && b) || !(a || b)) == row({1, 0, 0, 1}));
  CHECK(values_of(a + 1) == row({1, 1, 2, 2}));
}

TEST_CASE("comparisons happen in the promoted type and are false on NaN") {
  const Row<float> x = {1, 2, 3, not_a_number};
  CHECK(values_of(x < 2) == row({1, 0, 0, 0}));
  CHECK(values_of(x <= 2) == row({1, 1, 0, 0}));
  CHECK(values_of(x > 2) == row({0, 0, 1, 0}));
  CHECK(values_of(2 >= x) == row({1, 1, 0, 0}));
  CHECK(values_of(2 == x) == row({0, 1, 0, 0}));
  CHECK(values_of(x != 2) == row({1, 0, 1, 1}));
  CHECK(values_of(Row<int>{-1} < Row<unsigned>{1}) == row({1}));
  CHECK(values_of(Row<int>{0, 1} < 0.5) == row({1, 0}));
}

TEST_CASE("special values come through in every position") {
  check_everywhere(not_a_number, not_a_number, 2, [](const auto& x) { return relu(x); });
  check_everywhere(-3, 0, 2, [](const auto& x) { return relu(x); });
  check_everywhere(-0.0F, -infinity, 0.5, [](const auto& x) { return 1 / relu(x); });
  check_everywhere(-0.0F, infinity, 0.5, [](const auto& x) { return 1 / abs(x); });
  check_everywhere(not_a_number, not_a_number, 3, [](const auto& x) { return maximum(x, 3); });
  check_everywhere(not_a_number, not_a_number, 3, [](const auto& x) { return maximum(3, x); });
  check_everywhere(not_a_number, not_a_number, 1, [](const auto& x) { return minimum(x, 1); });
  check_everywhere(not_a_number, not_a_number, 1, [](const auto& x) { return minimum(1, x); });
  check_everywhere(not_a_number, 0, 2, [](const auto& x) { return cast<std::uint8_t>(x); });
  check_everywhere(not_a_number, 7, 2, [](const auto& x) { return where(x == 2, x, 7); });
}

TEST_CASE("clamp applies the lower bound first") {
  const Row<float> x = {-5, 1, 5, not_a_number};
  CHECK(values_of(clamp(x, 0, 2)) == row({0, 1, 2, not_a_number}));
  CHECK(values_of(clamp(x, 3, 2)) == row({2, 2, 2, not_a_number}));
  CHECK(values_of(clamp(x, none, 2)) == row({-5, 1, 2, not_a_number}));
  CHECK(values_of(clamp(x, 0, none)) == row({0, 1, 5, not_a_number}));
  CHECK(values_of(clamp(x(range(0, 1)), not_a_number, 2)) == row({not_a_number}));
  CHECK(values_of(clamp(x(range(0, 1)), 0, not_a_number)) == row({not_a_number}));
}

TEST_CASE("sqrt and exp at their edges") {
  CHECK(values_of(sqrt(Row<float>{4, 0, -1, infinity})) == row({2, 0, not_a_number, infinity}));
  const Row<float> y = exp(Row<float>{0, -200, 89, -infinity, not_a_number, 88.5F, -100});
  CHECK(values_of(y(range(0, 5))) == row({1, 0, infinity, 0, not_a_number}));
  CHECK(std::abs(y(5) / std::exp(88.5) - 1) < 3e-7);
  CHECK(std::abs(y(6) - std::exp(-100.0)) < 3 * 0x1p-149);
}

TEST_CASE("casts wrap, saturate and round to even") {
  const Row<float> x = {-1.9F, 1.9F, 1e30F, -infinity, not_a_number, -0.0F};
  CHECK(values_of(cast<int>(x)) == row({-1, 1, INT32_MAX, INT32_MIN, 0, 0}));
  CHECK(values_of(cast<std::uint64_t>(x)) == row({0, 1, UINT64_MAX, 0, 0, 0}));
  CHECK(values_of(cast<bool>(x)) == row({1, 1, 1, 1, 1, 0}));
  CHECK(values_of(cast<std::int8_t>(Row<int>{200, 256, -129})) == row({-56, 0, 127}));
  CHECK(values_of(cast<float16>(Row<float>{2049, 2051, 65520})) == row({2048, 2052, infinity}));
  CHECK(values_of(cast<float16>(Row<double>{2049 + 0x1p-30})) == row({2050}));
  CHECK(values_of(cast<bfloat16>(Row<float>{257, 259})) == row({256, 260}));
}

TEST_CASE("16-bit floats round at each node, and numbers beside them stay float") {
  const Row<float16> x = {2048.0F};
  CHECK(values_of(x + 1 + 1) == row({2048}));
  CHECK(values_of(x / 131072) == row({1.0 / 64}));
}

TEST_CASE("mixed types share one loop") {
  for (Index length = 1; length <= longest_row; ++length) {
    const auto bytes = counting_up<std::uint8_t>({1, length});
    const auto wide = counting_up<double>({2, length});
    REQUIRE(values_of(where(bytes > 9, cast<float>(bytes) * 0.5, wide)) ==
            matrix(2, length, [&](Index i, Index j) { return j > 9 ? j * 0.5L : i * length + j; }));
  }
}

TEST_CASE("small static shapes agree with their dynamic twins") {
  const auto check = [](const auto& formula) {
    const auto a = small_integers({3, 5}, 1);
    const auto b = small_integers({5}, 2);
    CHECK(values_of(formula(Shaped<float, 3, 5>(a), Shaped<float, 5>(b))) == values_of(formula(a, b)));
  };
  check([](const auto& a, const auto& b) { return where(a > b, exp(a), cast<std::int8_t>(b) / 3); });
  check([](const auto& a, const auto& b) { return transpose(a * b) + sum(a, axis<1>); });
  check([](const auto& a, const auto& b) { return max(a, axis<0>, keepdims) - mean(b); });
  check([](const auto& a, const auto& b) { return matmul(a, transpose(a)) + matmul(a, b); });
  check([](const auto& a, const auto& b) { return argmax(a, axis<0>) + softmax(b) + a(1); });
}
