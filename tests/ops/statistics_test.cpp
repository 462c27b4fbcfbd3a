#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "support/expect.hpp"
#include "support/slices.hpp"

namespace {

using namespace expect;
using weft::Tensor;

/// Lengths around every vector width, and past the blocks of rows and of columns.
constexpr Index lengths[] = {1, 2, 3, 7, 8, 15, 16, 17, 33, 64, 67, 300, 1100};

TEST_CASE("var and stddev sum deviations") {
  const Tensor<float, 1> x = {10000, 10001, 10002};
  CHECK(weft::stddev(x).item() == doctest::Approx(0.8164966));
  CHECK(weft::var(x, weft::correction(1)).item() == 1);
  CHECK(values_of(weft::var(x, 0, weft::keepdims, weft::correction(1))) == row({1}));
  CHECK(values_of(weft::var(x, 0, weft::correction(1), weft::keepdims)) == row({1}));
  CHECK(weft::var(x, weft::correction(5)).item() == infinity);
  CHECK(std::isnan(weft::var(weft::ones<float>({3}), weft::correction(3)).item()));
  CHECK(std::isnan(weft::var(weft::ones<float>({0})).item()));
  CHECK(weft::var(Tensor<float, 1>{1e30F, -1e30F, 3e30F}).item() == infinity);
  static_assert(has_type<decltype(weft::var(Tensor<int, 1>{})), float>);
  static_assert(has_type<decltype(weft::stddev(Tensor<weft::float16, 1>{})), weft::float16>);
  CHECK_FAILS("weft::stddev: axis 1 is out of range", weft::stddev(x, 1));
}

TEST_CASE("var is accurate far from zero, on both axes, even when the first values mislead") {
  for (const Index length : lengths) {
    CAPTURE(length);
    auto x = noise({length, 21}, 10000);
    x(weft::range(0, length / 16), weft::range(0, 5)) += 30;
    const auto rows = weft::eval(weft::transpose(x));
    const Values expected = reduce_rows(values_of(rows), variance, 3e-5);
    CHECK(values_of(weft::var(x, 0)) == expected);
    CHECK(values_of(weft::var(rows, 1)) == expected);
  }
  const auto x = noise({300000}, 10000);
  CHECK(values_of(weft::var(x)) == reduce_rows(values_of(x), variance, 2e-7));
}

TEST_CASE("var of equal values is zero, and NaN with an infinity anywhere") {
  for (Index length = 1; length <= longest_row; ++length) {
    auto x = weft::full<float>({length, length}, 777.7F);
    for (const int axis : {0, 1}) CHECK(values_of(weft::var(x, axis)) == values_of(weft::zeros<float>({length})));
    for (Index at = 0; at < length; ++at) x(at, at) = infinity;
    for (const int axis : {0, 1}) {
      CHECK(values_of(weft::var(x, axis)) == values_of(weft::full<float>({length}, not_a_number)));
    }
  }
}

TEST_CASE("prod widens integers, and is 1 over nothing") {
  const Tensor<std::uint8_t, 2> x = {{200, 200, 3}, {1, 2, 5}};
  CHECK(values_of(weft::prod(x, 1)) == row({120000, 10}));
  CHECK(values_of(weft::prod(x, 0)) == row({200, 400, 15}));
  CHECK(weft::prod(weft::ones<float>({0})).item() == 1);
  for (Index length = 1; length <= longest_row; ++length) {
    CHECK(weft::prod(weft::full<float>({length}, 2)).item() == std::ldexp(1.0F, static_cast<int>(length)));
  }
}

TEST_CASE("logsumexp, log_softmax and cumsum follow their definitions on both axes") {
  for (const Index length : lengths) {
    CAPTURE(length);
    const auto x = noise({length, 21}, 100);
    const auto rows = weft::eval(weft::transpose(x));
    const Values sums = reduce_rows(values_of(rows), log_sum_exp, 1e-5);
    CHECK(values_of(weft::logsumexp(x, 0)) == sums);
    CHECK(values_of(weft::logsumexp(rows, 1)) == sums);

    const Values logs = map_rows(values_of(rows), 2e-6, [](Row& values) {
      const long double total = log_sum_exp(values);
      for (long double& value : values) value -= total;
    });
    CHECK(values_of(weft::transpose(weft::log_softmax(x, 0))) == logs);
    CHECK(values_of(weft::log_softmax(rows, 1)) == logs);

    const Values totals = map_rows(values_of(rows), 0, [](Row& values) {
      std::partial_sum(values.begin(), values.end(), values.begin());
      for (long double& value : values) value = static_cast<float>(value);
    });
    CHECK(values_of(weft::cumsum(rows, 1)) == totals);
    CHECK(values_of(weft::transpose(weft::cumsum(x, 0))) == totals);
  }
}

TEST_CASE("logsumexp and log_softmax at the ends of the range") {
  const Tensor<float, 2> x = {{-infinity, -infinity}, {infinity, 1}, {not_a_number, 1}, {-infinity, 3}, {1e30F, 0}};
  CHECK(values_of(weft::logsumexp(x, 1)) == row({-infinity, infinity, not_a_number, 3, 1e30F}));
  CHECK(weft::logsumexp(weft::ones<float>({0})).item() == -infinity);
  CHECK(values_of(weft::log_softmax(Tensor<float, 1>{0, -500, -infinity}, 0)) == row({0, -500, -infinity}));
}

TEST_CASE("cumsum down columns keeps small terms and infinities") {
  auto x = weft::ones<float>({1001, 16});
  x(0) = 1e9F;
  x(5, 1) = infinity;
  const auto totals = weft::eval(weft::cumsum(x, 0));
  CHECK(totals(1000, 0) == static_cast<float>(1e9 + 1000));
  CHECK(totals(1000, 1) == infinity);
}

TEST_CASE("cumsum down a few columns gives what it does down many") {
  const auto x = noise({50, 21}, 100);
  const auto totals = weft::eval(weft::cumsum(x, 0));
  for (const Index cols : {2, 3, 4}) {
    const auto few = weft::eval(x(weft::whole, weft::range(0, cols)));
    CHECK(weft::all(weft::cumsum(few, 0) == totals(weft::whole, weft::range(0, cols))).item());
  }
}

TEST_CASE("short rows that are folded together keep their own results") {
  for (const Index length : lengths) {
    const auto x = small_integers({37, length}, 1);
    const Values sums = product(values_of(x), values_of(weft::ones<float>({length, 1})));
    CHECK(values_of(weft::sum(x, 1, weft::keepdims)) == sums);
    CHECK(values_of(weft::sum(weft::eval(weft::cast<double>(x)), 1, weft::keepdims)) == sums);
  }
}

TEST_CASE("var writes to strided destinations, and two corrections are two results") {
  const Tensor<float, 2> x = {{1, 3}, {0, 4}};
  auto y = weft::zeros<float>({2, 2});
  y(weft::whole, 1) = weft::var(x, 1);
  CHECK(values_of(y) == shaped({2, 2}, {0, 1, 0, 4}));
  CHECK(values_of(weft::var(x, 1, weft::correction(1)) - weft::var(x, 1)) == row({1, 4}));
}

TEST_CASE("cumsum counts bools and works in place") {
  CHECK(values_of(weft::cumsum(Tensor<bool, 1>{true, false, true}, 0)) == row({1, 1, 2}));
  Tensor<float, 1> x = {1, 2, 3};
  x = weft::cumsum(x, 0);
  CHECK(values_of(x) == row({1, 3, 6}));
}

template <class T>
void check_topk(const Tensor<T, 2>& x, Index k, bool largest) {
  const auto best = weft::topk(x, k, {.axis = 0, .largest = largest});
  for (Index col = 0; col < x.shape()[1]; ++col) {
    std::vector<Index> order(x.shape()[0]);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](Index a, Index b) { return largest ? x(a, col) > x(b, col) : x(a, col) < x(b, col); });
    bool same = best.values.shape()[0] == k;
    for (Index at = 0; at < k; ++at)
      same &= best.indices(at, col) == order[at] && best.values(at, col) == x(order[at], col);
    CHECK(same);
  }
}

TEST_CASE("topk is the start of a stable sort") {
  for (const Index length : lengths) {
    for (const Index k : {Index{0}, Index{1}, std::min<Index>(8, length), length / 5, length}) {
      CAPTURE(length);
      CAPTURE(k);
      for (const bool largest : {true, false}) {
        check_topk(noise({length, 3}, 0), k, largest);
        check_topk(small_integers<std::uint64_t>({length, 3}, 1), k, largest);
      }
    }
  }
  const Tensor<float, 1> x = {-0.0F, infinity, -not_a_number, 0, -infinity};
  CHECK(values_of(weft::topk(x, 5).indices) == row({2, 1, 0, 3, 4}));
  CHECK_FAILS("cannot take 6", weft::topk(x, 6));
}

TEST_CASE("allclose") {
  const Tensor<float, 1> x = {1, 1000, infinity};
  CHECK(weft::allclose(x, Tensor<float, 1>{1, 1000.005F, infinity}));
  CHECK(!weft::allclose(x, Tensor<float, 1>{1, 1000.02F, infinity}));
  CHECK(!weft::allclose(x, Tensor<float, 1>{1, 1000, -infinity}));
  CHECK(!weft::allclose(x, Tensor<float, 1>{1, infinity, infinity}));
  CHECK(weft::allclose(x, Tensor<float, 1>{1.5F, 1000, infinity}, {.atol = 0.5}));
  const Tensor<float, 1> missing = {not_a_number};
  CHECK(!weft::allclose(missing, missing));
  CHECK(weft::allclose(missing, missing, {.equal_nan = true}));
  CHECK_FAILS("must not be negative", weft::allclose(x, x, {.rtol = -1}));
}

}  // namespace
