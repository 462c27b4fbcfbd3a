#include <bit>
#include <cmath>
#include <cstdint>

#include "support/expect.hpp"

using namespace weft;
using namespace expect;

namespace {

/// The largest relative error of sums of `count` copies of 0.1f.
[[gnu::noinline]] long double error_of_tenths(const Values& sums, Index count) {
  long double worst = 0;
  for (const long double total : sums.elements) worst = std::fmax(worst, std::abs(total / count / 0.1F - 1));
  return worst;
}

}  // namespace

TEST_CASE("sums are blocked along every axis") {
  // A running total is off by 1e-3 here.
  constexpr Index count = 200'000;
  constexpr long double bound = 1e-5;
  for (const Index others : {1, 3, 20}) {
    CAPTURE(others);
    const Tensor<float, 2> tall = full({count, others}, 0.1F);
    const auto wide = reshape(tall, {others, count});
    CHECK(error_of_tenths(values_of(sum(tall, 0)), count) < bound);
    CHECK(error_of_tenths(values_of(sum(wide, 1)), count) < bound);
    CHECK(error_of_tenths(values_of(sum(transpose(tall), 1)), count) < bound);
    CHECK(error_of_tenths(values_of(sum(tall)), count * others) < bound);
    CHECK(error_of_tenths(values_of(sum(reshape(tall, {count / 2, others, 2}), {0, 2})), count) < bound);
  }
}

TEST_CASE("a sum does not depend on the address of its elements") {
  const Tensor<float, 1> values = randn({5000}, 1);
  const float expected = sum(values).item();
  Tensor<float, 1> memory = zeros({5016});
  for (Index shift = 1; shift < 16; ++shift) {
    memory(range(shift, shift + 5000)) = values;
    CHECK(sum(memory(range(shift, shift + 5000))).item() == expected);
  }
}

TEST_CASE("a * b + c rounds twice") {
  // The square is 1 + 2^-11 + 2^-24, whose last term only a fused operation keeps.
  constexpr float factor = 1 + 0x1p-12F;
  constexpr float addend = -(1 + 0x1p-11F);
  for (Index length = 1; length <= longest_row; ++length) {
    const Tensor<float, 1> a = full({length}, factor);
    const Tensor<float, 1> c = full({length}, addend);
    REQUIRE(values_of(a * a + c) == values_of(zeros({length})));
    REQUIRE(sum(a * a + c).item() == 0);
  }
  Shaped<float, 3> small = {factor, factor, factor};
  CHECK(values_of(small * small + addend) == row({0, 0, 0}));
}

TEST_CASE("an element's value does not depend on whether it falls in a tail or is strided") {
  const auto formula = [](const auto& x) { return eval(exp(x) / sqrt(abs(x) + 1)); };
  const Tensor<float, 1> x = randn({longest_row}, 2);
  const Tensor<float, 1> expected = formula(x());
  for (Index start = 0; start < longest_row; ++start) {
    for (const auto part :
         {range(start, none), range(none, start + 1), range(start, none, 3), range(start, none, -1)}) {
      REQUIRE(values_of(formula(x(part))) == values_of(expected(part)));
    }
  }
}

TEST_CASE("denormals are kept") {
  const Tensor<float, 1> tiny = full({longest_row}, 0x1p-140F);
  CHECK(values_of(tiny * tiny + tiny) == values_of(tiny));
  CHECK(sum(tiny).item() == longest_row * 0x1p-140F);
}

TEST_CASE("an epilogue gives the same bits as separate steps") {
  for (const Index depth : {5, 700}) {
    for (const Index rows : {1, 19}) {
      CAPTURE(depth);
      CAPTURE(rows);
      const Tensor<float, 2> a = randn({rows, depth}, 3);
      const Tensor<float, 2> b = randn({depth, longest_row}, 4);
      Tensor<float, 1> bias = randn({longest_row}, 5);
      bias(1) = not_a_number;
      bias(-1) = -infinity;
      const Tensor<float, 2> residual = randn({rows, longest_row}, 6);
      const auto lazy = matmul(a, b);
      const Tensor<float, 2> stored = lazy;
      CHECK(values_of(lazy + bias) == values_of(stored + bias));
      CHECK(values_of(relu(lazy + bias + residual)) == values_of(relu(stored + bias + residual)));
      CHECK(values_of(relu(residual + bias + lazy)) == values_of(relu(residual + bias + stored)));
      CHECK(values_of(clamp(residual + lazy, -1, 1)) == values_of(clamp(residual + stored, -1, 1)));
      CHECK(values_of(clamp(residual + lazy, 1, -1)) == values_of(clamp(residual + stored, 1, -1)));
      CHECK(values_of(lazy * residual + bias) == values_of(stored * residual + bias));
    }
  }
}
