// Runs every sign rule against the operator's own results: over all pairs of 8-bit integers, and over the edges of the
// floating types. A rule is sound if no result falls outside what it predicts for any classes that hold the operands.

#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>
#include <weft/weft.hpp>

namespace {

using weft::DType;
using weft::Index;
using weft::Sign;
using weft::detail::Signs;
using Values = weft::Tensor<double, 1>;

template <class T>
std::vector<T> samples() {
  std::vector<T> values;
  if constexpr (std::is_integral_v<T>) {
    for (int bits = 0; bits < 256; ++bits) values.push_back(static_cast<T>(bits));
  } else {
    using Limits = std::numeric_limits<float>;
    for (const float size : {0.0F, Limits::denorm_min(), Limits::min(), 1e-30F, 6e-8F, 0.5F, 1.0F, 2.0F, 3.0F, 200.0F,
                             65504.0F, 1e30F, Limits::max(), Limits::infinity(), Limits::quiet_NaN()}) {
      values.insert(values.end(), {T(size), T(-size)});
    }
  }
  return values;
}

Sign class_of(double value) {
  if (std::isnan(value)) return Sign::never;
  return value == 0 ? Sign::zero : (value > 0 ? Sign::positive : Sign::negative);
}

/// The most that can truly be said of one value. Rules unite over classes, so this is their hardest case.
Signs signs_of(double value, DType type) { return weft::detail::within(type, {class_of(value), !std::signbit(value)}); }

bool allows(Signs predicted, double value) {
  if (std::isnan(value)) return true;
  return weft::detail::may_be(predicted.sign, class_of(value)) && !(predicted.sign_bit_clear && std::signbit(value));
}

using Rule = Signs (*)(DType input, DType result, Signs a, Signs b);

void check_rule(const std::string& name, Rule rule, DType from, DType input, DType result, const Values& a,
                const Values& b, const Values& results) {
  Index unsound = 0;
  for (Index at = 0; at < results.size(); ++at) {
    const auto seen = [&](double value) {
      // A NaN may hide behind any declared sign.
      const Signs declared = std::isnan(value) ? weft::detail::within(from, Sign::positive) : signs_of(value, from);
      return weft::detail::cast_signs(from, input, declared);
    };
    if (allows(weft::detail::within(result, rule(input, result, seen(a(at)), seen(b(at)))), results(at))) continue;
    if (unsound++ == 0)
      FAIL_CHECK(name, " of ", weft::to_string(from), " ", a(at), ", ", b(at), " gives ", results(at));
  }
  CHECK(unsound == 0);
}

template <class T>
struct Pairs {
  weft::Tensor<T, 1> a, b;
  Values wide_a, wide_b;

  Pairs() {
    const auto values = samples<T>();
    a = b = weft::empty<T>({values.size() * values.size()});
    for (std::size_t at = 0; at < values.size() * values.size(); ++at) {
      a(at) = values[at / values.size()];
      b(at) = values[at % values.size()];
    }
    wide_a = widen(a);
    wide_b = widen(b);
  }

  template <class U>
  static Values widen(const weft::Tensor<U, 1>& x) {
    return weft::cast<double>(x);
  }

  template <class Op, class... Operands>
  void check(const weft::Node<Op, Operands...>& e) const {
    const Rule rule = [](DType /*input*/, DType result, Signs x, [[maybe_unused]] Signs y) {
      if constexpr (sizeof...(Operands) == 1) {
        return Op::sign(result, x);
      } else {
        return Op::sign(result, x, y);
      }
    };
    constexpr DType type = weft::dtype_v<T>;
    check_rule(std::string(Op::name), rule, type, Op::input(type), weft::dtype_v<weft::value_t<decltype(e)>>, wide_a,
               wide_b, widen(weft::eval(e)));
  }

  void check_all(const auto&... expressions) const { (check(expressions), ...); }
};

}  // namespace

TEST_CASE_TEMPLATE("the sign rules of arithmetic are sound", T, std::int8_t, std::uint8_t, float, weft::float16) {
  const Pairs<T> pairs;
  const auto& a = pairs.a;
  const auto& b = pairs.b;
  pairs.check_all(a + b, a - b, a * b, a / b, -a, weft::maximum(a, b), weft::minimum(a, b), weft::square(a),
                  weft::abs(a), weft::relu(a), weft::floor(a), weft::ceil(a), weft::sign(a));
  pairs.check_all(weft::floor_div(a, b), weft::ceil_div(a, b), weft::trunc_div(a, b), weft::mod(a, b), weft::rem(a, b));
  pairs.check_all(weft::cast<bool>(a), weft::cast<std::int8_t>(a), weft::cast<std::uint8_t>(a),
                  weft::cast<std::int32_t>(a), weft::cast<weft::bfloat16>(a), weft::cast<weft::float16>(a),
                  weft::cast<double>(a));
}

TEST_CASE_TEMPLATE("the sign rules of the maths functions are sound", T, std::int8_t, float) {
  const Pairs<T> pairs;
  const auto& a = pairs.a;
  pairs.check_all(weft::sqrt(a), weft::exp(a), weft::log(a), weft::sigmoid(a), weft::tanh(a), weft::sin(a),
                  weft::cos(a), weft::tan(a));
}

TEST_CASE("the obvious rules would be unsound") {
  const auto int8 = [](int value) { return weft::full<std::int8_t>({1}, value); };
  const auto real = [](float value) { return weft::full({1}, value); };
  CHECK((int8(100) + 100).item() == -56);
  CHECK((int8(100) - -100).item() == -56);
  CHECK((int8(12) * 12).item() == -112);
  CHECK(weft::square(int8(12)).item() == -112);
  CHECK(weft::abs(int8(-128)).item() == -128);
  CHECK((int8(16) * 16).item() == 0);
  CHECK(weft::exp(real(-200)).item() == 0);
  CHECK((real(1e-30F) * 1e-30F).item() == 0);
  CHECK(weft::square(real(1e-30F)).item() == 0);
  CHECK((1 / real(INFINITY)).item() == 0);
  CHECK((1 / real(-0.0F)).item() == -INFINITY);
  CHECK(weft::floor_div(int8(-4), -2).item() == 2);
  CHECK(weft::floor_div(int8(1), 2).item() == 0);
  CHECK(weft::mod(int8(4), 2).item() == 0);
  CHECK(weft::floor(real(0.5F)).item() == 0);
  CHECK(weft::ceil(real(-0.5F)).item() == 0);
}

TEST_CASE("signs flow through expressions") {
  const weft::Tensor<float, 1> x = {1};
  const weft::Tensor<int, 1> n = {1};
  const auto positive = weft::assume<Sign::positive>(x);
  const auto count = weft::assume<Sign::positive>(n);
  const auto sign = [](const auto& e) { return weft::sign_v<decltype(e)>; };
  CHECK(sign(positive + positive) == Sign::positive);
  CHECK(sign(positive * positive) == Sign::non_negative);
  CHECK(sign(count + count) == Sign::any);
  CHECK(sign(count + weft::lit<0>) == Sign::positive);
  CHECK(sign(positive / weft::relu(x)) == Sign::any);  // relu keeps -0.0
  CHECK(sign(positive / weft::abs(x)) == Sign::non_negative);
  CHECK(sign(weft::floor_div(count, count)) == Sign::non_negative);
  CHECK(sign(weft::mod(n, weft::lit<-3>)) == Sign::non_positive);
  CHECK(sign(weft::rem(count, n)) == Sign::non_negative);
  CHECK(sign(weft::floor(positive)) == Sign::non_negative);
  CHECK(sign(weft::ceil(positive)) == Sign::positive);
  CHECK(sign(weft::square(x) + weft::lit<0.5>) == Sign::positive);
  CHECK(sign(weft::square(x) + weft::lit<1e-60>) == Sign::non_negative);  // it rounds to 0 in float
  CHECK(sign(weft::square(x) + 0.5) == Sign::any);
  CHECK(sign(weft::where(x > 0, positive, weft::lit<-1>)) == Sign::non_zero);
  CHECK(sign(weft::unbound(positive)) == Sign::any);
  CHECK(sign(weft::index<0>()) == Sign::non_negative);
}
