#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <weft/weft.hpp>

#include "support/expect.hpp"

namespace {

using expect::infinity;
using expect::not_a_number;
using expect::row;
using expect::values_of;
using weft::Sign;
using Floats = weft::Tensor<float, 1>;

/// Compares with the definition on [-30, 30], to a few roundings of the larger of the result and `x`.
template <class T, class Activation>
void check_definition(Activation activation, long double (*definition)(long double)) {
  auto x = weft::empty<T>({6001});
  for (weft::Index at = 0; at < x.size(); ++at) x(at) = static_cast<T>(at - 3000) / 100;
  const weft::Tensor<T, 1> y = activation(x);
  long double worst = 0;
  for (weft::Index at = 0; at < x.size(); ++at) {
    const long double exact = definition(x(at));
    const long double error = std::abs(y(at) - exact) / std::max<long double>({std::abs(exact), std::abs(x(at)), 1e-3});
    if (std::isnan(error) || error > worst) worst = error;
  }
  CHECK(worst <= 3 * std::numeric_limits<T>::epsilon());
}

}  // namespace

TEST_CASE_TEMPLATE("activations follow their definitions", T, float, double) {
  using Real = long double;
  check_definition<T>([](const auto& x) { return weft::gelu(x); },
                      [](Real x) { return x / 2 * (1 + std::erf(x / std::sqrt(2.0L))); });
  check_definition<T>(
      [](const auto& x) { return weft::gelu(x, {.tanh_approx = true}); },
      [](Real x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / std::acos(-1.0L)) * (x + 0.044715L * x * x * x))); });
  check_definition<T>([](const auto& x) { return weft::silu(x); }, [](Real x) { return x / (1 + std::exp(-x)); });
  check_definition<T>([](const auto& x) { return weft::elu(x, {.alpha = 2, .scale = 1.5, .input_scale = 0.25}); },
                      [](Real x) { return x < 0 ? 3 * std::expm1(x / 4) : 1.5L * x; });
  check_definition<T>([](const auto& x) { return weft::softplus(x, {.beta = -2, .threshold = 5}); },
                      [](Real x) { return -2 * x > 5 ? x : std::log1p(std::exp(-2 * x)) / -2; });
  check_definition<T>([](const auto& x) { return weft::hardsigmoid(x); },
                      [](Real x) { return std::clamp(x + 3, 0.0L, 6.0L) / 6; });
  check_definition<T>([](const auto& x) { return weft::hardswish(x); },
                      [](Real x) { return x * std::clamp(x + 3, 0.0L, 6.0L) / 6; });
  check_definition<T>([](const auto& x) { return weft::leaky_relu(x); }, [](Real x) { return x > 0 ? x : x / 100; });
}

TEST_CASE("activations at the ends of the range") {
  const Floats x = {-infinity, -200, 0, 200, infinity, not_a_number};
  const auto gated = row({not_a_number, 0, 0, 200, infinity, not_a_number});
  CHECK(values_of(weft::gelu(x)) == gated);
  CHECK(values_of(weft::gelu(x, {.tanh_approx = true})) == gated);
  CHECK(values_of(weft::silu(x)) == gated);
  CHECK(values_of(weft::hardswish(x)) == gated);
  CHECK(values_of(weft::hardsigmoid(x)) == row({0, 0, 0.5, 1, 1, not_a_number}));
  CHECK(values_of(weft::elu(x)) == row({-1, -1, 0, 200, infinity, not_a_number}));
  CHECK(values_of(weft::leaky_relu(x, 0.5)) == row({-infinity, -100, 0, 200, infinity, not_a_number}));
  CHECK(values_of(weft::softplus(x, {.threshold = 1000})) == row({0, 0, 0.6931472, 200, infinity, not_a_number}, 2e-7));
  CHECK(values_of(weft::hardswish(weft::Tensor<double, 1>{-3, 3})) == row({0, 3}));
}

TEST_CASE("the two forms of gelu differ at 1") {
  const Floats one = weft::ones<float>({1});
  CHECK(values_of(weft::gelu(one)) == row({0.8413447}, 1e-7));
  CHECK(values_of(weft::gelu(one, {.tanh_approx = true})) == row({0.8411920}, 1e-7));
}

TEST_CASE("sigmoid saturates in every lane of the body and of the tail") {
  const float arguments[] = {120, -120, 0};
  const float results[] = {1, 0, 0.5};
  for (weft::Index length = 1; length <= expect::longest_row; ++length) {
    for (int shift = 0; shift < 3; ++shift) {
      Floats x = weft::empty<float>({length});
      Floats expected = x;
      for (weft::Index at = 0; at < length; ++at) {
        x(at) = arguments[(at + shift) % 3];
        expected(at) = results[(at + shift) % 3];
      }
      REQUIRE(values_of(weft::sigmoid(x)) == values_of(expected));
    }
  }
}

TEST_CASE("prelu takes one slope for each channel, or one for all") {
  const auto x = weft::full<float>({2, 2, 2}, -4);
  const Floats two = {0.5, -1};
  const Floats one = weft::full<float>({1}, 0.25);
  CHECK(values_of(weft::prelu(x, two)) == expect::shaped({2, 2, 2}, {-2, -2, 4, 4, -2, -2, 4, 4}));
  CHECK(values_of(weft::prelu(x(0), two)) == expect::shaped({2, 2}, {-2, 4, -2, 4}));
  CHECK(values_of(weft::prelu(two, one)) == row({0.5, -0.25}));
  CHECK(weft::prelu(weft::sum(x), one).item() == -8);
  CHECK_FAILS("prelu", weft::prelu(weft::zeros<float>({2, 1, 2}), two));
  CHECK_FAILS("prelu", weft::prelu(two, two));

  const weft::Shaped<float, 1, 2, 1> small = {{{-2}, {-2}}};
  const auto e = weft::prelu(small, weft::Shaped<float, 2>{1, 2});
  CHECK(values_of(e) == expect::shaped({1, 2, 1}, {-2, -4}));
}

TEST_CASE("activations keep the element type, and what is known of the sign") {
  using Halves = weft::Tensor<weft::float16, 1>;
  const Halves x = {weft::float16(1), weft::float16(-2)};
  static_assert(expect::has_type<decltype(weft::gelu(x)), weft::float16>);
  static_assert(expect::has_type<decltype(weft::leaky_relu(x)), weft::float16>);
  static_assert(weft::sign_v<decltype(weft::gelu(x))> == Sign::any);
  static_assert(weft::sign_v<decltype(weft::silu(weft::abs(x)))> == Sign::non_negative);
  static_assert(weft::sign_v<decltype(weft::hardsigmoid(x))> == Sign::non_negative);
  CHECK(values_of(weft::gelu(x)) == row({weft::float16(0.8413447F), weft::float16(-0.04550026F)}));
}
