// Long formulas are built and compiled in parts, which must change neither their values nor their lifetimes.

#include <doctest/doctest.h>

#include <weft/weft.hpp>

using weft::Index;

namespace {

auto step(auto x, const auto& a, const auto& b) { return (x * a - b) * 2 + a; }

/// 28 operators, on numbers or on tensors.
auto formula(const auto& a, const auto& b) {
  return step(step(step(step(step(step(step(a, a, b), a, b), a, b), a, b), a, b), a, b), a, b);
}

}  // namespace

TEST_CASE("a long formula keeps its operands through copies and moves, and gives the values of a plain loop") {
  const weft::Tensor<int, 2> a = weft::reshape(weft::mod(weft::arange<int>(3 * 37), 5) - 2, {3, 37});
  const weft::Tensor<int, 1> b = weft::mod(weft::arange<int>(37), 7);
  const auto kept = [&] {
    auto built = formula(weft::eval(a), weft::eval(b));
    const auto moved = std::move(built);
    return decltype(built)(moved);
  }();
  const auto values = weft::eval(kept);
  const auto largest = weft::eval(weft::max(kept, 1));
  for (Index row = 0; row < 3; ++row) {
    int expected_largest = formula(a(row, 0), b(0));
    for (Index col = 0; col < 37; ++col) {
      const int expected = formula(a(row, col), b(col));
      CHECK(values(row, col) == expected);
      if (expected > expected_largest) expected_largest = expected;
    }
    CHECK(largest(row) == expected_largest);
  }
}
