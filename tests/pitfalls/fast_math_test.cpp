// Compiled alone, with -ffast-math. So the checks find NaN by its bits, and their references are in a wider type.
#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <weft/weft.hpp>

#include "simd/math_table.hpp"
#include "support/random.hpp"
#include "weft/simd/math/pow.hpp"
#include "weft/simd/math/remainder.hpp"

namespace {

namespace simd = weft::simd;
using math_table::Wider;
using weft::Index;
using Floats = weft::Tensor<float, 1>;
using Matrix = weft::Tensor<float, 2>;

bool is_finite(double x) {
  const volatile auto bits = std::bit_cast<std::uint64_t>(x);
  return (bits >> 52U & 0x7ffU) != 0x7ffU;
}

bool is_near(double actual, double exact, double tolerance) {
  return is_finite(actual) && std::abs(actual - exact) <= tolerance;
}

/// So far inside the range of T that flushing subnormal numbers cannot matter.
template <class T>
bool is_ordinary(Wider<T> exact) {
  const auto size = static_cast<double>(std::abs(exact));
  return is_finite(size) && size > 1e-25 && size < 1e25;
}

/// Whole numbers, halves, and numbers of any size from 2^-20 to 2^24.
template <class T>
T argument(support::Random& random) {
  if (random.one_in(4)) return static_cast<T>(random.between(1, 200) * random.among({-1, 1})) / 2;
  const Index exponent = random.one_in(3) ? random.between(-20, 24) : random.between(0, 6);
  return std::ldexp(random.value<T>(), static_cast<int>(exponent));
}

template <class T, class Compute, class Error>
void check_ulp(std::string_view name, double promised_ulp, Compute compute, Error error_of) {
  support::Random random(1);
  double worst = 0;
  T at[2] = {};
  for (int round = 0; round < 3000; ++round) {
    const T a = argument<T>(random);
    const T b = argument<T>(random);
    const double error = error_of(a, b, compute(simd::splat(a), simd::splat(b)).raw[0]);
    if (error > worst) worst = error, at[0] = a, at[1] = b;
  }
  CHECK_MESSAGE(worst <= promised_ulp, std::string(name), " at ", at[0], ", ", at[1]);
}

template <class T>
double error_if_ordinary(T actual, Wider<T> exact, T least = 0) {
  if (!is_ordinary<T>(exact)) return 0;
  if (!is_finite(actual)) return 1e9;
  int exponent = 0;
  std::frexp(std::fmax(std::abs(exact), Wider<T>{least}), &exponent);
  return static_cast<double>(std::ldexp(std::abs(actual - exact), std::numeric_limits<T>::digits - exponent));
}

template <class T = float, class Element>
weft::Tensor<T, 1> listed(Index count, Element element) {
  auto tensor = weft::empty<T>({count});
  for (Index at = 0; at < count; ++at) tensor(at) = static_cast<T>(element(at));
  return tensor;
}

/// The first position at which `is_right` is false, or -1.
template <class IsRight>
Index first_wrong(Index count, IsRight is_right) {
  for (Index at = 0; at < count; ++at) {
    if (!is_right(at)) return at;
  }
  return -1;
}

}  // namespace

TEST_CASE("the linker cannot give this file's functions to one that is built without the flag") {
  CHECK(std::string(WEFT_STRING(WEFT_ISA)) != std::string(weft::instruction_set));
}

TEST_CASE("range reduction survives, in a loop's body and in its tail") {
  for (Index length = 1; length <= 67; ++length) {
    const Floats tangents = weft::tanh(weft::full({length}, 0.7F));
    const Floats powers = weft::exp(weft::full({length}, 0.5F));
    REQUIRE(first_wrong(length, [&](Index at) { return is_near(tangents(at), 0.604368, 1e-6); }) == -1);
    REQUIRE(first_wrong(length, [&](Index at) { return is_near(powers(at), 1.648721, 1e-6); }) == -1);
  }
}

TEST_CASE_TEMPLATE("the vector maths keeps its bounds on ordinary numbers", T, float, double) {
  using P = simd::Pack<T>;
  using W = Wider<T>;
  for (auto& function : math_table::unary_functions<T>()) {
    if constexpr (std::same_as<T, double>) {  // g++ would put x87's own, with too few digits of pi, in their place
      if (function.name == "sin") function.exact = ::sinl;
      if (function.name == "cos") function.exact = ::cosl;
      if (function.name == "tan") function.exact = ::tanl;
    }
    check_ulp<T>(
        function.name, function.promised_ulp, [&](P x, P /*unused*/) { return function.compute(x); },
        [&](T x, T /*unused*/, T actual) {
          return error_if_ordinary(actual, function.exact(x), x < 0 ? function.least_when_negative : 0);
        });
  }
  const auto check = [](std::string_view name, double promised_ulp, P (*compute)(P, P), W (*exact)(W, W)) {
    check_ulp<T>(name, promised_ulp, compute,
                 [&](T a, T b, T actual) { return error_if_ordinary(actual, exact(a, b)); });
  };
  // clang-format off
  check("divide", 0.5, [](P a, P b) { return a / b; }, [](W a, W b) { return a / b; });
  check("sqrt", 0.5, [](P a, P) { return simd::sqrt(simd::abs(a)); }, [](W a, W) { return std::sqrt(std::abs(a)); });
  check("pow", 1.5, [](P a, P b) { return simd::pow(a, b); }, [](W a, W b) { return std::pow(a, b); });
  check("atan2", 4, [](P a, P b) { return simd::atan2(a, b); }, [](W a, W b) { return std::atan2(a, b); });
  check("hypot", 1.5, [](P a, P b) { return simd::hypot(a, b); }, [](W a, W b) { return std::hypot(a, b); });
  check("fmod", 0, [](P a, P b) { return simd::fmod(a, b); }, [](W a, W b) { return std::fmod(a, b); });
  check("remainder", 0, [](P a, P b) { return simd::remainder(a, b); }, [](W a, W b) { return std::remainder(a, b); });
  check("fma", 0.51, [](P a, P b) { return simd::fma(a, b, a); }, [](W a, W b) { return a * b + a; });
  // clang-format on
}

TEST_CASE("integers divide exactly, though they pass through floats") {
  constexpr Index count = 255 * 256;
  const auto a = listed<std::uint8_t>(count, [](Index at) { return at % 256; });
  const auto b = listed<std::uint8_t>(count, [](Index at) { return at / 256 + 1; });
  const auto bytes = weft::eval(weft::trunc_div(a, b));
  CHECK(first_wrong(count, [&](Index at) { return bytes(at) == a(at) / b(at); }) == -1);
  const auto multiples = listed<int>(count, [](Index at) { return at * 49; });
  const auto words = weft::eval(weft::floor_div(multiples, 49));
  CHECK(first_wrong(count, [&](Index at) { return words(at) == at; }) == -1);
}

TEST_CASE("quantize rounds ties to even, before it adds the zero point") {
  for (const float scale : {1.0F, 3.0F, 0.875F, 41.0F}) {
    for (const int zero_point : {0, 1, -3}) {
      const Floats ties = listed(200, [&](Index at) { return (static_cast<double>(at) - 99.5) * scale; });
      const auto stored = weft::eval(weft::quantize<std::int8_t>(ties, scale, zero_point));
      CHECK(first_wrong(200, [&](Index at) { return stored(at) == at + at % 2 - 100 + zero_point; }) == -1);
    }
  }
}

TEST_CASE_TEMPLATE("16-bit floats convert exactly, and ties go to even", Short, weft::float16, weft::bfloat16) {
  using Limits = std::numeric_limits<Short>;
  constexpr int fraction_bits = Limits::digits - 1;
  // The least bfloat16 values, and the steps between them, are subnormal as floats too.
  constexpr Index first = std::same_as<Short, weft::float16> ? 0 : 16 << fraction_bits;
  constexpr Index count = Limits::max().bits - first;
  const auto value = [](Index bits) {
    const Index exponent = std::max<Index>(bits >> fraction_bits, 1);
    return std::ldexp(static_cast<double>(bits - ((exponent - 1) << fraction_bits)),
                      static_cast<int>(exponent) + Limits::min_exponent - 2 - fraction_bits);
  };
  const auto shorts =
      listed<Short>(count, [](Index at) { return std::bit_cast<Short>(static_cast<std::uint16_t>(first + at)); });
  const Floats widened = weft::cast<float>(shorts);
  CHECK(first_wrong(count, [&](Index at) { return widened(at) == value(first + at); }) == -1);
  CHECK(first_wrong(count, [&](Index at) { return float{shorts(at)} == value(first + at); }) == -1);

  const Floats ties = listed(count, [&](Index at) { return (value(first + at) + value(first + at + 1)) / 2; });
  const auto narrowed = weft::eval(weft::cast<Short>(ties));
  CHECK(first_wrong(count, [&](Index at) { return narrowed(at).bits == first + at + at % 2; }) == -1);
  CHECK(first_wrong(count, [&](Index at) { return Short(ties(at)).bits == first + at + at % 2; }) == -1);
}

TEST_CASE("long sums stay pairwise, compensated or wide") {
  constexpr Index rows = 1'000'000;  // A running float total of this many tenths is 1% off.
  const Matrix tenths = weft::full({rows, 3}, 0.1F);
  CHECK(is_near(weft::sum(tenths).item(), 3 * rows * double{0.1F}, 0.3));
  CHECK(is_near(weft::eval(weft::sum(tenths, 0))(2), rows * double{0.1F}, 0.1));
  CHECK(is_near(weft::eval(weft::cumsum(tenths, 0))(-1, 2), rows * double{0.1F}, 0.1));

  Matrix scores = tenths;
  scores(0, 2) = 1;
  const double total = 1 + (rows - 1) * std::exp(double{0.1F} - 1);
  CHECK(is_near(weft::eval(weft::softmax(scores, 0))(0, 2) * total, 1, 2e-6));
}

TEST_CASE("equal values have no variance") {
  const Matrix x = weft::full({2, 96}, 777.7F);
  CHECK(is_near(weft::eval(weft::var(x, 1))(1), 0, 0));
  CHECK(is_near(weft::eval(weft::layer_norm(x, {96}))(1, 95), 0, 0));
}

TEST_CASE("the infinities that kernels pad and mask with do not reach a result") {
  const Matrix x = weft::full({5, 19}, -3.0F);
  CHECK(is_near(weft::max(x).item(), -3, 0));
  CHECK(is_near(weft::eval(weft::softmax(x, 1))(4, 18), 1.0 / 19, 1e-7));
  const auto pooled = weft::eval(weft::max_pool(weft::reshape(x, {1, 1, 5, 19}), {.window = 3, .padding = 1}));
  CHECK(is_near(pooled(0, 0, 0, 0), -3, 0));
  const Matrix attended = weft::attention(x, x, x, {.causal = true});
  CHECK(first_wrong(x.size(), [&](Index at) { return is_near(attended.data()[at], -3, 1e-6); }) == -1);
}
