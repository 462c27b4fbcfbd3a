#include <doctest/doctest.h>

#include <cstdint>

#include "support/expect.hpp"

namespace {

using expect::has_type;
using expect::row;
using expect::shaped;
using expect::values_of;
using std::int8_t;
using std::uint8_t;
using weft::Tensor;

}  // namespace

TEST_CASE("quantize rounds ties to even, adds the zero point after that, and gives it for NaN") {
  const Tensor<float, 1> x = {0.5, 1.5, 2.5, -2.5, 300, expect::not_a_number, -expect::infinity, 1e30F};
  CHECK(values_of(weft::quantize<int8_t>(x, 1, 0)) == row({0, 2, 2, -2, 127, 0, -128, 127}));
  CHECK(values_of(weft::quantize<int8_t>(x, 1, 1)) == row({1, 3, 3, -1, 127, 1, -128, 127}));
  CHECK(values_of(weft::quantize<std::uint16_t>(x, 0.5, 3)) == row({4, 6, 8, 0, 603, 3, 0, 65535}));
  CHECK(values_of(weft::quantize<std::int32_t>(x, 1, 0)) == row({0, 2, 2, -2, 300, 0, INT32_MIN, INT32_MAX}));
  CHECK_FAILS("200 does not fit int8", weft::quantize<int8_t>(x, 1, 200));
}

TEST_CASE("quantize and dequantize take a parameter for each position along an axis") {
  const Tensor<float, 2> x = {{1, 2, 3}, {4, 5, 6}};
  const Tensor<float, 1> scales = {0.5, 2};
  const Tensor<uint8_t, 1> zero_points = {250, 1};
  const auto stored = weft::eval(weft::quantize<uint8_t>(x, scales, zero_points, 0));
  CHECK(values_of(stored) == shaped({2, 3}, {252, 254, 255, 3, 3, 4}));
  CHECK(values_of(weft::dequantize(stored, scales, zero_points, -2)) == shaped({2, 3}, {1, 2, 2.5, 4, 4, 6}));
  CHECK_FAILS("has 2 values, but axis 1", weft::dequantize(stored, scales, zero_points, 1));
}

TEST_CASE("integer_matmul takes off the zero points, and widens where it must") {
  const Tensor<uint8_t, 2> a = {{250, 250, 250, 250}, {0, 1, 2, 3}};
  const Tensor<int8_t, 2> b = {{-128, 1}, {-128, 2}, {-128, 3}, {-128, 4}};
  const Tensor<int8_t, 1> b_zero = {0, 1};
  static_assert(has_type<decltype(weft::integer_matmul(a, b, 0, 0)), std::int32_t>);
  CHECK(values_of(weft::integer_matmul(a, b, 0, b_zero)) == shaped({2, 2}, {-128'000, 1500, -768, 14}));
  CHECK(values_of(weft::dequantize(weft::integer_matmul(a, b, 2, b_zero), 0.5, 0)) ==
        shaped({2, 2}, {-63'488, 744, 128, 1}));
  CHECK_FAILS("one for each column", weft::integer_matmul(a, b, 0, weft::zeros<int8_t>({3})));

  const auto deep = weft::full<uint8_t>({40'000}, 255);
  CHECK_FAILS("can overflow int32", weft::integer_matmul(deep, deep, 0, 0));
  CHECK(weft::integer_matmul<std::int64_t>(deep, deep, 0, 1).item() == std::int64_t{40'000} * 255 * 254);
  static_assert(has_type<decltype(weft::integer_matmul(weft::cast<std::int16_t>(a), b, 0, 0)), std::int64_t>);
}

TEST_CASE("integer_conv pads with the zero point") {
  const Tensor<uint8_t, 3> x = {{{11, 12, 13}}};
  const Tensor<int8_t, 3> w = {{{1, 2}}, {{4, 2}}};
  const Tensor<int8_t, 1> w_zero = {0, 3};
  const auto expected = shaped({1, 2, 4}, {2, 5, 8, 3, -1, -1, -1, 3});
  CHECK(values_of(weft::integer_conv(x, w, 10, w_zero, {.padding = 1})) == expected);
  CHECK(values_of(weft::integer_conv<weft::channels_first, std::int64_t>(x, w, 10, w_zero, {.padding = 1})) ==
        expected);
  CHECK_FAILS("one for each filter", weft::integer_conv(x, w, 10, weft::zeros<int8_t>({3})));
}
