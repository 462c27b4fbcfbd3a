#include <cmath>
#include <concepts>
#include <cstdint>

#include "support/rewriting.hpp"

using namespace weft;
using namespace expect;

namespace {

template <class E>
void check_rewrite(const char* rule, const E& e) {
  CHECK_SAYS(1, rule, e);
  CHECK(values_of(e) == as_written(e));
}

template <class E>
void check_left_alone(const E& e) {
  CHECK_SAYS(0, "rewrite:", e);
}

}  // namespace

TEST_CASE("signs simplify a floating tree, and only where that is exact") {
  support::Random random(1);
  Tensor<float, 1> x = uniform(random, {67}, -200, 200);
  x(range(0, 5)) = {0.0F, -0.0F, infinity, -infinity, not_a_number};
  check_rewrite("abs(x) is x", abs(square(x)));
  check_rewrite("abs(x) is -x", abs(-(square(x) + lit<1>)));
  check_rewrite("relu(x) is x", relu(relu(x)));
  check_rewrite("maximum is one operand", maximum(lit<-1>, square(x)));
  check_rewrite("minimum is one operand", minimum(-square(x), lit<1>));
  check_rewrite("x < 0 is false", square(x) < lit<0>);
  check_rewrite("x + 0 is x", square(x) + lit<0>);

  check_left_alone(abs(relu(x)));
  check_left_alone(relu(-square(x)));
  check_left_alone(square(x) >= lit<0>);
  check_left_alone(x + lit<0>);
  check_left_alone(x * lit<0>);
  check_left_alone(square(x) < 0);
  check_left_alone(sqrt(square(x)));
  check_left_alone(log(exp(x)));
  check_left_alone(abs(unbound(square(x))));
  CHECK(eval(1 / abs(relu(x)))(1) == infinity);
}

TEST_CASE("signs simplify an integer tree") {
  support::Random random(2);
  const Tensor<std::int32_t, 1> n = uniform<std::int32_t>(random, {67}, -1000, 1000);
  const auto up = relu(n);
  const auto down = minimum(n, lit<0>);
  check_rewrite("abs(x) is -x", abs(down));
  check_rewrite("relu(x) is 0", relu(down));
  check_rewrite("maximum is one operand", maximum(up, down));
  check_rewrite("x >= 0 is true", up >= lit<0>);
  check_rewrite("floor_div is trunc_div", floor_div(up, lit<7>));
  check_rewrite("mod is rem", mod(up, lit<7>));
  check_rewrite("a division is a shift", floor_div(n, lit<8>));
  check_rewrite("a remainder is a mask", mod(n, lit<8>));
  check_rewrite("a division is a shift", trunc_div(up, lit<8>));
  check_rewrite("x * 0 is 0", n * lit<0>);
  check_left_alone(trunc_div(n, lit<8>));
  check_left_alone(rem(n, lit<8>));
  // The mask still has the sign of the remainder.
  check_rewrite("abs(x) is x", abs(mod(n, lit<8>)));
}

TEST_CASE("what is left of a node keeps the node's type and shape") {
  const Tensor<std::int32_t, 2> wide = counting_up<std::int32_t>({3, 20});
  const Tensor<std::int8_t, 1> narrow = counting_up<std::int8_t>({20});
  const auto never = relu(wide) < lit<0>;
  check_rewrite("where is one branch", where(never, wide, narrow));
  check_rewrite("where is one branch", sum(where(!never, narrow, wide), 0));
  CHECK(values_of(sum(wide * lit<0> + lit<2>, 1)) == row({40, 40, 40}));
  CHECK(values_of(sum(wide * lit<0> + lit<2>) + sum(wide(range(0, 1)) * lit<0> + lit<2>)) == shaped({}, {160}));
  CHECK(values_of(sum(wide * lit<0> + index<1>(), 1)) == row({190, 190, 190}));

  const Shaped<std::int32_t, 2> small = {-3, 4};
  CHECK_SAYS(1, "straight-line code", small * lit<0> + abs(relu(small)));
  CHECK(values_of(small * lit<0> + abs(relu(small))) == row({0, 4}));

  // A number beside 16-bit floats is rounded by the node that it passes through.
  const Tensor<float16, 1> half = {1, 2};
  CHECK(eval(cast<float>(where(square(half) < lit<0>, half, 0.1)))(0) == static_cast<float>(float16(0.1F)));
}

TEST_CASE("a side effect is never dropped") {
  const Tensor<std::int32_t, 1> n = {1, 2, 3};
  int calls = 0;
  const auto noisy = intrinsic<std::int32_t, Sign::any, side_effects>([&](std::int32_t v) { return ++calls, v; }, n);
  CHECK_SAYS(0, "rewrite:", noisy * lit<0>);
  CHECK(calls == 0);
  CHECK(values_of(noisy * lit<0>) == row({0, 0, 0}));
  CHECK(calls == 3);
}

TEST_CASE("literals fold") {
  static_assert(std::same_as<decltype(lit<2> * lit<4> - lit<1>), std::remove_const_t<decltype(lit<7>)>>);
  static_assert(-lit<0.5> / lit<2> == -0.25 && lit<7> / lit<2> == 3);
  const Tensor<std::int32_t, 1> n = {-9, 9};
  static_assert(sign_v<decltype(maximum(n, lit<1> + lit<2>))> == Sign::positive);
  check_rewrite("a remainder is a mask", mod(n, lit<2> * lit<4>));

  const auto folded = n + sqrt(unbound(n * lit<0> + lit<16>));
  CHECK_SAYS(2, "a node of constants is folded", folded);
  CHECK_SAYS(1, "loop: result = add(int32[2], 4)", folded);
  CHECK(values_of(folded) == row({-5, 13}));
  check_rewrite("a node of constants is folded", where(n * lit<0> == 0, n, 1));
  const auto third = cast<float>(cast<float16>(n * lit<0> + lit<1>) / 3);
  CHECK(values_of(third) == as_written(third));
}
