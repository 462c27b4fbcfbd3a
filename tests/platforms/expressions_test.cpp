#include <cmath>
#include <cstdint>

#include "support/expect.hpp"

namespace {

using namespace expect;

TEST_CASE("a formula is right in the body and in the tail of its loop") {
  for (Index length = 1; length <= longest_row; ++length) {
    CAPTURE(length);
    const auto x = small_integers({1, length}, 1);
    const auto bytes = small_integers<std::int8_t>({1, length}, 2);
    Values expected = matrix(1, length, [&](Index i, Index j) {
      return std::tanh(x(i, j) / 3.0) + std::sqrt(std::abs(x(i, j))) * std::floor(bytes(i, j) / 2.0);
    });
    expected.tolerance = 1e-6;
    CHECK(values_of(weft::tanh(x / 3) + weft::sqrt(weft::abs(x)) * weft::floor(bytes / 2.0)) == expected);
  }
}

TEST_CASE("a generic function of the user's runs with or without batches") {
  const auto x = counting_up({1, 19});
  CHECK(values_of(weft::intrinsic<float>([](auto v) { return v * v + 1; }, x)) ==
        matrix(1, 19, [](Index /*i*/, Index j) { return j * j + 1; }));
}

TEST_CASE("reductions and a transpose in place") {
  auto x = counting_up({37, 70});
  CHECK(values_of(weft::sum(x, 0, weft::keepdims)) ==
        matrix(1, 70, [](Index /*i*/, Index j) { return 37 * (18 * 70 + j); }));
  x(5, 13) = 1e6;
  CHECK(weft::argmax(x).item() == 5 * 70 + 13);
  x = weft::transpose(x);
  CHECK(values_of(x) == matrix(70, 37, [](Index i, Index j) { return i == 13 && j == 5 ? 1'000'000 : j * 70 + i; }));
}

TEST_CASE("a product with a constant") {
  const auto a = small_integers({37, 50}, 1);
  const auto b = weft::constant(small_integers({50, 70}, 2));
  CHECK(values_of(weft::matmul(a, b)) == product(values_of(a), values_of(b)));
}

TEST_CASE("a tensor may be as large as pointers can span, and no larger") {
  const Index large = (Index{1} << (8 * sizeof(void*) - 4)) + 1;
  const auto one = counting_up({1});
  CHECK(weft::broadcast_to(one, {large}).size() == large);
#ifdef __cpp_exceptions
  // Either count of bytes would wrap around to 4.
  CHECK_FAILS("too large", weft::empty<float>({(Index{1} << (8 * sizeof(void*) - 2)) + 1}));
#endif
}

}  // namespace
