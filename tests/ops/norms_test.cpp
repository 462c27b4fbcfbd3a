#include <cmath>

#include "support/expect.hpp"
#include "support/slices.hpp"

namespace {

using namespace expect;
using weft::Tensor;

constexpr long double tolerance = 2e-6;

Values standardized(const Values& x, Index length = 0) {
  const auto standardize = [](Row& row) {
    const long double mean = average(row);
    const long double deviation = std::sqrt(variance(row) + 1e-5L);
    for (long double& value : row) value = (value - mean) / deviation;
  };
  return map_rows(x, tolerance, standardize, length);
}

/// Each parameter applies to `run` elements in turn. Null leaves one out.
Values affine(Values x, const Tensor<float, 1>* gamma, const Tensor<float, 1>* beta, Index run = 1) {
  Index at = 0;
  for (long double& value : x.elements) {
    if (gamma != nullptr) value *= (*gamma)(at / run % gamma->size());
    if (beta != nullptr) value += (*beta)(at / run % beta->size());
    ++at;
  }
  return x;
}

TEST_CASE("layer_norm and rms_norm follow their definitions at every length") {
  for (Index length = 1; length <= 1000; length += length < longest_row ? 1 : 190) {
    CAPTURE(length);
    const auto x = noise({19, length}, 1000);
    const auto gamma = noise({length});
    const auto beta = noise({length});
    const Values plain = standardized(values_of(x));
    CHECK(values_of(weft::layer_norm(x, {length})) == plain);
    CHECK(values_of(weft::layer_norm(x, {length}, gamma)) == affine(plain, &gamma, nullptr));
    CHECK(values_of(weft::layer_norm(x, {length}, weft::none, beta)) == affine(plain, nullptr, &beta));
    CHECK(values_of(weft::layer_norm(x, {length}, gamma, beta)) == affine(plain, &gamma, &beta));

    const Values scaled = map_rows(values_of(x), tolerance, [](Row& row) {
      const long double root = std::sqrt(variance(row) + average(row) * average(row) + 50000);
      for (long double& value : row) value /= root;
    });
    CHECK(values_of(weft::rms_norm(x, {length}, gamma, {.eps = 50000})) == affine(scaled, &gamma, nullptr));
  }
}

TEST_CASE("layer_norm of equal values is zeros") {
  for (Index length = 1; length <= 96; ++length) {
    CHECK(values_of(weft::layer_norm(weft::full<float>({2, length}, 777.7F), {length})) ==
          values_of(weft::zeros<float>({2, length})));
  }
}

TEST_CASE("layer_norm works in place, and between strided tensors") {
  auto x = noise({40, 40});
  const Values expected = standardized(values_of(x));
  auto columns = weft::eval(weft::transpose(x));
  weft::transpose(columns) = weft::layer_norm(weft::transpose(columns), {40});
  CHECK(values_of(weft::transpose(columns)) == expected);
  x = weft::layer_norm(x, {40});
  CHECK(values_of(x) == expected);
}

TEST_CASE("layer_norm reads and writes rows with gaps between them, in either direction") {
  for (const Index length : {1, 37, 300, 2100}) {
    CAPTURE(length);
    const auto wide = noise({19, length + 5});
    const auto x = wide(weft::range(weft::none, weft::none, -1), weft::range(2, length + 2));
    auto out = weft::zeros<float>({19, length + 3});
    out(weft::whole, weft::range(0, length)) = weft::layer_norm(x, {length});
    CHECK(values_of(out(weft::whole, weft::range(0, length))) == standardized(values_of(x)));
    CHECK(weft::all(out(weft::whole, weft::range(length, length + 3)) == 0).item());
  }
}

TEST_CASE("layer_norm_statistics keeps the normalised axes as 1") {
  const auto [mean, rstd] = weft::layer_norm_statistics(counting_up({2, 1, 2, 2}), {2, 2}, {.eps = 2.75});
  CHECK(values_of(mean) == shaped({2, 1, 1, 1}, {1.5, 5.5}));
  CHECK(values_of(rstd) == shaped({2, 1, 1, 1}, {0.5, 0.5}));
}

TEST_CASE("group_norm scales each channel") {
  const auto gamma = noise({6});
  const auto beta = noise({6});
  for (const Index pixels : {1, 5, 16, 300}) {
    const auto x = noise({3, 6, pixels}, 5);
    const Values plain = standardized(values_of(x), 3 * pixels);
    CHECK(values_of(weft::group_norm(x, 2)) == plain);
    CHECK(values_of(weft::group_norm(x, 2, gamma, beta)) == affine(plain, &gamma, &beta, pixels));
  }
}

TEST_CASE("norms refuse what does not fit") {
  const auto x = noise({2, 6});
  CHECK_FAILS("last extents of [2, 6]", weft::layer_norm(x, {2}));
  CHECK_FAILS("last extents of [2, 6]", weft::layer_norm(x, {}));
  CHECK_FAILS("has no elements", weft::layer_norm(noise({2, 0}), {0}));
  CHECK_FAILS("must have shape [6], not [5]", weft::layer_norm(x, {6}, noise({5})));
  CHECK_FAILS("eps must not be negative", weft::rms_norm(x, {6}, {.eps = -1}));
  CHECK_FAILS("4 groups do not divide", weft::group_norm(x, 4));
  CHECK(weft::eval(weft::layer_norm(noise({0, 6}), {6})).size() == 0);
}

}  // namespace
