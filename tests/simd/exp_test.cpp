#include "weft/simd/exp.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "support/random.hpp"
#include "weft/simd/memory.hpp"

namespace {

namespace simd = weft::simd;

template <class T>
long double error_in_ulp(T x, T actual) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(x) || std::isnan(actual)) return std::isnan(x) == std::isnan(actual) ? 0 : Limits::infinity();
  const long double exact = std::exp(static_cast<long double>(std::clamp<T>(x, -1000, 1000)));
  if (std::isinf(static_cast<T>(exact))) return actual == Limits::infinity() ? 0 : Limits::infinity();
  const int last_place = std::max(std::ilogb(exact), Limits::min_exponent - 1) - (Limits::digits - 1);
  return std::ldexp(std::abs(actual - exact), -last_place);
}

template <std::size_t N, class T>
void check_within_three_ulp(std::vector<T> inputs) {
  inputs.resize(inputs.size() + N - inputs.size() % N);
  long double worst = 0;
  T worst_input = 0;
  for (std::size_t at = 0; at < inputs.size(); at += N) {
    const auto results = simd::exp(simd::load<T, N>(&inputs[at]));
    for (std::size_t lane = 0; lane < N; ++lane) {
      const long double error = error_in_ulp<T>(inputs[at + lane], results.raw[lane]);
      if (error > worst) worst_input = inputs[at + lane];
      worst = std::max(worst, error);
    }
  }
  CHECK_MESSAGE(worst <= 3, "at ", worst_input);
}

/// Special values, the neighbours of each threshold, and an even spread over the range with finite results.
template <class T>
std::vector<T> edges_and_range() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> inputs = {Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(), Limits::max(),
                           Limits::lowest()};
  const T lowest = std::log(Limits::denorm_min()) - std::log(T{2});
  const T highest = std::log(Limits::max());
  for (const T edge : {lowest, std::log(Limits::denorm_min()), std::log(Limits::min()), T{0}, highest}) {
    for (const T direction : {Limits::lowest(), Limits::max()}) {
      T x = edge;
      for (int step = 0; step < 100; ++step, x = std::nextafter(x, direction)) inputs.push_back(x);
    }
  }
  support::Random random(0);
  for (int count = 0; count < 20'000 * support::effort(); ++count) {
    inputs.push_back(random.value<T>() * (lowest - 3));
    inputs.push_back(std::ldexp(random.value<T>(), static_cast<int>(random.between(-60, 2))));
  }
  return inputs;
}

}  // namespace

TEST_CASE("exp is within 3 ulp over all floats") {
  std::vector<float> inputs = edges_and_range<float>();
  const std::uint64_t step = 30'011 / support::effort() | 1;
  for (std::uint64_t bits = 0; bits <= UINT32_MAX; bits += step) {
    inputs.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  }
  check_within_three_ulp<simd::lanes<float>>(inputs);
}

TEST_CASE("exp is within 3 ulp on the half vectors of a loop that also has doubles") {
  check_within_three_ulp<simd::lanes<double>>(edges_and_range<float>());
}

TEST_CASE("exp is within 3 ulp over doubles") {
  check_within_three_ulp<simd::lanes<double>>(edges_and_range<double>());
}

TEST_CASE_TEMPLATE("the shorter exp for softmax gives the same bits", T, float, double) {
  int wrong = 0;
  for (const T input : edges_and_range<T>()) {
    const auto x = simd::splat(-std::abs(input));
    const T shorter = simd::exp_below_peak(x).raw[0];
    wrong += (std::isnan(input) ? std::isnan(shorter) : shorter == simd::exp(x).raw[0]) ? 0 : 1;
  }
  CHECK(wrong == 0);
}

TEST_CASE("exp is exact at zero and minus infinity") {
  CHECK(simd::exp(simd::splat(0.0F)).raw[0] == 1);
  CHECK(simd::exp(simd::splat(-0.0)).raw[0] == 1);
  CHECK(simd::exp(simd::splat(-std::numeric_limits<float>::infinity())).raw[0] == 0);
  CHECK(simd::exp(simd::splat(-std::numeric_limits<double>::infinity())).raw[0] == 0);
}
