#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "simd/math_table.hpp"
#include "support/random.hpp"
#include "weft/simd/math/pow.hpp"
#include "weft/simd/math/remainder.hpp"

// AddressSanitizer guards every inlined temporary, which makes this file slow to compile. Doubles touch no more memory.
#ifdef __SANITIZE_ADDRESS__
#define TESTED_TYPES float
#else
#define TESTED_TYPES float, double
#endif

namespace {

namespace simd = weft::simd;
using math_table::error_in_ulp;
using math_table::Wider;

template <class T>
std::vector<T> special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = {Limits::quiet_NaN()};
  for (const T x : {T{0}, Limits::denorm_min(), Limits::min(), T{0.5}, T{1}, T{1.5}, T{2}, T{3},
                    1 / Limits::epsilon() + 1, Limits::max(), Limits::infinity()}) {
    values.insert(values.end(), {x, -x});
  }
  return values;
}

/// Any bit pattern, a size near 1, or a size that is just as likely to be 700 as 7.
template <class T>
T any_value(support::Random& random) {
  if (random.one_in(4)) return std::bit_cast<T>(random.value<simd::UnsignedOfSize<sizeof(T)>>());
  return std::ldexp(random.value<T>(),
                    static_cast<int>(random.one_in(3) ? random.between(-40, 40) : random.between(0, 10)));
}

/// Special values, both sides of each place where some function changes its method or overflows, and random ones.
template <class T>
std::vector<T> unary_arguments() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = special_values<T>();
  const T overflow = std::log(Limits::max());
  for (const double edge :
       {0.5, 0.75, 1.0, 1.5, 2.5, 12.0, 35.0, 171.5, simd::pi / 2, 29 * simd::pi / 2, 161 * simd::pi / 2, 0x1p18,
        0x1p20, 0x1p36, 0x1p60, overflow + 0.0, overflow + simd::ln2, std::log(Limits::denorm_min()) + 0.0}) {
    const auto x = static_cast<T>(edge);
    for (const T near : {std::nextafter(x, T{0}), x, std::nextafter(x, 2 * x)})
      values.insert(values.end(), {near, -near});
  }
  support::Random random(1);
  while (values.size() < 1024U * support::effort()) values.push_back(any_value<T>(random));
  return values;
}

template <class T>
bool same_value(T a, T b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

template <class T>
struct Case {
  T a;
  T b;
  T c;
};

/// All combinations of special values, then random ones. In some, c nearly cancels a * b, or a^b is just finite.
template <class T>
std::vector<Case<T>> cases() {
  std::vector<Case<T>> all;
  support::Random random(2);
  const std::vector<T> special = special_values<T>();
  for (const T a : special) {
    for (const T b : special) all.insert(all.end(), {{a, b, -T{0}}, {a, b, special[random.bits() % special.size()]}});
  }
  while (all.size() < 4096U * support::effort()) {
    const T a = any_value<T>(random);
    const T finite_power = random.value<T>() * std::log(std::numeric_limits<T>::denorm_min()) / std::log(std::abs(a));
    const T b = random.among({any_value<T>(random), std::round(any_value<T>(random)), finite_power});
    all.push_back({a, b, random.among({any_value<T>(random), -a * b, a * b * random.value<T>()})});
  }
  return all;
}

template <class T, class P = simd::Pack<T>>
void check_cases(const std::string& name, double promised_ulp, P (*compute)(P, P, P), Wider<T> (*exact)(T, T, T)) {
  static const std::vector<Case<T>> all = cases<T>();
  double worst = 0;
  Case<T> at{};
  for (std::size_t first = 0; first < all.size(); first += P::size) {
    T lanes[4][P::size];
    for (std::size_t lane = 0; lane < P::size; ++lane) {
      lanes[0][lane] = all[first + lane].a;
      lanes[1][lane] = all[first + lane].b;
      lanes[2][lane] = all[first + lane].c;
    }
    const auto operand = [&](int number) { return simd::load<T, P::size>(lanes[number]); };
    simd::store(lanes[3], compute(operand(0), operand(1), operand(2)));
    for (std::size_t lane = 0; lane < P::size; ++lane) {
      const Case<T> one = all[first + lane];
      const double error = error_in_ulp(lanes[3][lane], exact(one.a, one.b, one.c));
      if (error > worst) at = one;
      worst = std::max(worst, error);
    }
  }
  CHECK_MESSAGE(worst <= promised_ulp, name, " at ", at.a, ", ", at.b, ", ", at.c);
}

#define CHECK_CASES(promised_ulp, vector, scalar)                                   \
  check_cases<T, P>(                                                                \
      #vector, promised_ulp, [](P a, P b, [[maybe_unused]] P c) { return vector; }, \
      [](T a, T b, [[maybe_unused]] T c) -> Wider<T> { return scalar; })

template <class T>
int as_power(T x) {
  return std::isnan(x) ? 0 : static_cast<int>(std::clamp<T>(x, -5000, 5000));
}

}  // namespace

TEST_CASE_TEMPLATE("unary functions keep their bounds, whatever the other lanes hold", T, TESTED_TYPES) {
  constexpr std::size_t lanes = simd::lanes<T>;
  const std::vector<T> arguments = unary_arguments<T>();
  for (const auto& function : math_table::unary_functions<T>()) {
    double worst = 0;
    T at = 0;
    bool independent = true;
    for (std::size_t first = 0; first < arguments.size(); first += lanes) {
      T results[lanes];
      simd::store(results, function.compute(simd::load<T, lanes>(&arguments[first])));
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        const T x = arguments[first + lane];
        const double error = function.error(x, results[lane]);
        if (error > worst) at = x;
        worst = std::max(worst, error);
        independent &= same_value<T>(results[lane], function.compute(simd::splat(x)).raw[0]);
      }
    }
    const std::string name(function.name);
    CHECK_MESSAGE(worst <= function.promised_ulp, name, " at ", at);
    CHECK_MESSAGE(independent, name);
  }
}

TEST_CASE_TEMPLATE("functions of several arguments agree with the C library", T, TESTED_TYPES) {
  using P = simd::Pack<T>;
  using W = Wider<T>;
  CHECK_CASES(1.5, simd::pow(a, b), std::pow(W{a}, W{b}));
  CHECK_CASES(4, simd::atan2(a, b), std::atan2(W{a}, W{b}));
  CHECK_CASES(1.5, simd::hypot(a, b), std::hypot(W{a}, W{b}));
  CHECK_CASES(0, simd::fmod(a, b), std::fmod(a, b));
  CHECK_CASES(0, simd::remainder(a, b), std::copysign(T{1}, a) * std::remainder(std::abs(a), b));
  CHECK_CASES(0, simd::nextafter<T>(a, b), std::nextafter(a, b));
  CHECK_CASES(0, simd::ldexp(a, simd::select(simd::is_nan(b), P{}, simd::trunc(b))), std::ldexp(a, as_power(b)));
  CHECK_CASES(0, simd::fma(a, b, c), std::fma(a, b, c));
}

TEST_CASE("fma rounds once where rounding through a wider type would round twice") {
  // Each product is just under half an ulp of an odd c.
  CHECK(simd::fma(simd::splat(1 + 0x1p-23F), simd::splat(1 - 0x1p-23F), simd::splat(0x1p24F + 2)).raw[0] ==
        0x1p24F + 2);
  CHECK(simd::fma(simd::splat(1 + 0x1p-52), simd::splat(1 - 0x1p-52), simd::splat(0x1p53 + 2)).raw[0] == 0x1p53 + 2);
}

TEST_CASE("half a register, as in a loop that also has doubles, gets the same bits as a whole one") {
  const auto check = [](auto function) {
    constexpr std::size_t half = simd::lanes<double>;
    bool same = true;
    for (const float x : unary_arguments<float>()) {
      same &= same_value<float>(function(simd::splat<float, half>(x)).raw[1], function(simd::splat(x)).raw[1]);
    }
    CHECK(same);
  };
  check([](auto x) { return simd::log(x); });
  check([](auto x) { return simd::sigmoid(x); });
  check([](auto x) { return simd::erf(x); });
  check([](auto x) { return simd::rsqrt(x); });
  check([](auto x) { return simd::sin(x); });
}
