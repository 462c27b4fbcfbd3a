#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <weft/weft.hpp>

#include "support/expect.hpp"

// simd/math_test.cpp checks the accuracy. These check types, signs, and that each name reaches its function.

namespace {

using expect::has_type;
using expect::infinity;
using expect::not_a_number;
using expect::row;
using expect::values_of;
using weft::Sign;
using weft::sign_v;
using Floats = weft::Tensor<float, 1>;
using Doubles = weft::Tensor<double, 1>;
using Ints = weft::Tensor<std::int32_t, 1>;

/// An operator's result on single values, without the cost of compiling a loop for it.
template <class E, class... Numbers>
float on_numbers(const E& e, Numbers... numbers) {
  return e.op(weft::simd::splat<float>(numbers)...).raw[0];
}

bool admits(Sign sign, float x) {
  if (std::isnan(x)) return true;
  return (sign & (x == 0 ? Sign::zero : x < 0 ? Sign::negative : Sign::positive)) != Sign::never;
}

using Rule = weft::detail::Signs (*)(weft::DType, weft::detail::Signs);

/// The sign rule must admit the result of every edge value, given all that could be known of that value.
void check_unary(const char* name, float (*function)(float), double (*reference)(double), Rule rule) {
  using Limits = std::numeric_limits<float>;
  CAPTURE(name);
  for (const float size : {0.0F, Limits::denorm_min(), 0.375F, 1.0F, 2.5F, 200.0F, Limits::max(), infinity}) {
    for (const float x : {size, -size}) {
      CAPTURE(x);
      const float y = function(x);
      const auto exact = static_cast<float>(reference(x));
      CHECK(row({y}) == row({exact}, std::isfinite(exact) ? 1e-6 * std::abs(exact) + 3e-45 : 0));
      const Sign given = x == 0 ? Sign::zero : x < 0 ? Sign::negative : Sign::positive;
      const auto known = rule(weft::DType::float32, {given, !std::signbit(x)});
      CHECK(admits(known.sign, y));
      CHECK((!known.sign_bit_clear || std::isnan(y) || !std::signbit(y)));
    }
  }
}

}  // namespace

#define CHECK_FUNCTION_AGAINST(name, reference)                                                                        \
  {                                                                                                                    \
    using Op = decltype(weft::name(Floats{}))::Operation;                                                              \
    check_unary(                                                                                                       \
        #name, [](float x) -> float { return Op{}(weft::simd::splat(x)).raw[0]; }, [](double x) { return reference; }, \
        [](weft::DType type, weft::detail::Signs x) { return Op::sign(type, x); });                                    \
  }
#define CHECK_FUNCTION(name) CHECK_FUNCTION_AGAINST(name, std::name(x))

TEST_CASE("unary functions give C's values, within their sign rules"){
    // clang-format off
  CHECK_FUNCTION(sin) CHECK_FUNCTION(cos) CHECK_FUNCTION(tan) CHECK_FUNCTION(asin) CHECK_FUNCTION(acos) CHECK_FUNCTION(atan)
  CHECK_FUNCTION(sinh) CHECK_FUNCTION(cosh) CHECK_FUNCTION(tanh) CHECK_FUNCTION(asinh) CHECK_FUNCTION(acosh) CHECK_FUNCTION(atanh)
  CHECK_FUNCTION(exp) CHECK_FUNCTION(exp2) CHECK_FUNCTION(expm1) CHECK_FUNCTION(log) CHECK_FUNCTION(log2) CHECK_FUNCTION(log10)
  CHECK_FUNCTION(log1p) CHECK_FUNCTION(logb) CHECK_FUNCTION(sqrt) CHECK_FUNCTION(cbrt) CHECK_FUNCTION(erf) CHECK_FUNCTION(erfc)
  CHECK_FUNCTION(tgamma) CHECK_FUNCTION(lgamma) CHECK_FUNCTION(fabs) CHECK_FUNCTION(trunc) CHECK_FUNCTION(round) CHECK_FUNCTION(rint)
  CHECK_FUNCTION(nearbyint)
  CHECK_FUNCTION_AGAINST(exp10, std::pow(10, x))
  CHECK_FUNCTION_AGAINST(rsqrt, 1 / std::sqrt(x))
  CHECK_FUNCTION_AGAINST(sigmoid, 1 / (1 + std::exp(-x)))
    // clang-format on
}

TEST_CASE("integers become float, except in pow") {
  const Ints n = {1, 4};
  static_assert(has_type<decltype(weft::log(n)), float> && has_type<decltype(weft::fabs(n)), float>);
  static_assert(has_type<decltype(weft::fmod(n, 2)), float> && has_type<decltype(weft::fma(n, n, 1)), float>);
  static_assert(has_type<decltype(weft::pow(n, 2)), std::int32_t> && has_type<decltype(weft::pow(n, 0.5)), float>);
  static_assert(has_type<decltype(weft::atan2(n, Doubles{})), double>);
  static_assert(has_type<decltype(weft::lround(n)), std::int64_t> && has_type<decltype(weft::ilogb(n)), std::int32_t>);
  static_assert(sign_v<decltype(weft::sigmoid(n))> == Sign::non_negative);
  static_assert(sign_v<decltype(weft::tanh(weft::exp(weft::fabs(n))))> == Sign::non_negative);
  static_assert(sign_v<decltype(weft::log(weft::exp(n)))> == Sign::any);
  CHECK(values_of(weft::rsqrt(n)) == row({1, 0.5}));
}

TEST_CASE("integer powers wrap, and negative ones are 0 except of 1 and -1") {
  const Ints base = {2, -3, 0, 0, 1, -1, -1, 2, 2, 3, INT32_MIN};
  const Ints exponent = {10, 3, 0, -1, -5, -5, -4, -1, 31, 21, -2};
  CHECK(values_of(weft::pow(base, exponent)) == row({1024, -27, 1, 0, 1, -1, 1, 0, INT32_MIN, 1870418611, 0}));
  CHECK(values_of(weft::pow(2, weft::Tensor<std::uint8_t, 1>{7, 8, 255})) == row({128, 0, 0}));
}

TEST_CASE_TEMPLATE("whole results are exact", T, float, double) {
  using Reals = weft::Tensor<T, 1>;
  CHECK(values_of(weft::pow(Reals{10, 3, -2, 49, not_a_number, 1}, Reals{10, 15, 3, 0.5, 0, not_a_number})) ==
        row({1e10, 14348907, -8, 7, 1, 1}));
  const Reals tens = {1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10};
  const Reals counts = expect::counting_up<T>({11});
  CHECK(values_of(weft::log10(tens)) == values_of(counts));
  CHECK(values_of(weft::exp10(counts)) == values_of(tens));
  CHECK(values_of(weft::log2(weft::exp2(counts))) == values_of(counts));
  CHECK(values_of(weft::cbrt(counts * counts * counts)) == values_of(counts));
  CHECK(values_of(weft::tgamma(Reals{1, 2, 5, 11, 14})) == row({1, 1, 24, 3628800, 6227020800}));
}

TEST_CASE("ties go away from zero in round, and to even elsewhere") {
  const Floats x = {0.5, 1.5, -2.5, 0.49999997F};
  CHECK(values_of(weft::round(x)) == row({1, 2, -3, 0}));
  CHECK(values_of(weft::llround(x)) == row({1, 2, -3, 0}));
  CHECK(values_of(weft::roundeven(x)) == row({0, 2, -2, 0}));
  CHECK(values_of(weft::llrint(x)) == row({0, 2, -2, 0}));
}

TEST_CASE("binary functions take their operands in C's order") {
  const Floats x;
  CHECK(on_numbers(weft::atan2(x, x), 0, -1) == doctest::Approx(3.1415927));
  CHECK(on_numbers(weft::hypot(x, x), 0x3p100F, 0x4p100F) == 0x5p100F);
  CHECK(on_numbers(weft::fmod(x, x), -8, 5) == -3);
  CHECK(on_numbers(weft::remainder(x, x), -8, 5) == 2);
  CHECK(on_numbers(weft::copysign(x, x), 2, -0.0F) == -2);
  CHECK(on_numbers(weft::fma(x, x, x), 2, 3, 4) == 10);
  const Floats a = {1, 5, not_a_number, 3, not_a_number};
  const Floats b = {2, 1, 4, not_a_number, not_a_number};
  CHECK(values_of(weft::fmax(a, b)) == row({2, 5, 4, 3, not_a_number}));
  CHECK(values_of(weft::fmin(a, b)) == row({1, 1, 4, 3, not_a_number}));
  CHECK(values_of(weft::fdim(a, b)) == row({0, 4, not_a_number, not_a_number, not_a_number}));
}

TEST_CASE("frexp, modf and ilogb take a float apart, and ldexp puts it together") {
  const Doubles x = {-12.5, 0x1p-1074, 0, infinity};
  const auto [fraction, exponent] = weft::frexp(x * 1);
  static_assert(has_type<decltype(exponent), std::int32_t>);
  CHECK(values_of(fraction) == row({-0.78125, 0.5, 0, infinity}));
  CHECK(values_of(exponent) == row({4, -1073, 0, 0}));
  CHECK(values_of(weft::ldexp(fraction, exponent)) == values_of(x));
  CHECK(values_of(weft::ilogb(x)) == row({3, -1074, FP_ILOGB0, INT32_MAX}));
  const auto [part, whole] = weft::modf(x);
  CHECK(values_of(part) == row({-0.5, 0x1p-1074, 0, 0}));
  CHECK(values_of(whole) == row({-12, 0, 0, infinity}));
  CHECK(values_of(weft::scalbln(1, weft::Tensor<std::int64_t, 1>{INT64_MIN, 3, INT64_MAX})) == row({0, 8, infinity}));
}

TEST_CASE("16-bit floats step and scale in their own format") {
  using weft::bfloat16;
  const weft::Tensor<bfloat16, 1> x = {bfloat16(1), bfloat16(0), bfloat16(0x1p-133F)};
  CHECK(values_of(weft::nexttoward(x, 2)) == row({1 + 0x1p-7, 0x1p-133, 0x1p-132}));
  static_assert(has_type<decltype(weft::scalbn(x, 1)), bfloat16>);
  CHECK(values_of(weft::scalbn(x, Ints{1, 1, 259})) == row({2, 0, 0x1p126}));
}

TEST_CASE("an element's value depends neither on its place nor on the widest type in the loop") {
  const auto formula = [](const auto& x) { return weft::sin(x) + weft::pow(weft::erf(x), x); };
  const Floats x = {0.3F, 1e30F, 2, 7.7F};
  const auto alone = values_of(formula(x));
  CHECK(values_of(weft::cast<double>(formula(x))) == alone);
  CHECK(formula(weft::Shaped<float, 1>{7.7F}).item() == alone.elements[3]);
}
