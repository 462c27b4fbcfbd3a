#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <vector>
#include <weft/weft.hpp>

namespace {

using weft::Index;
using weft::Sign;

template <class E>
std::vector<double> values(const E& e) {
  const auto tensor = weft::eval(e);
  return {tensor.begin(), tensor.end()};
}

using List = std::vector<double>;

}  // namespace

TEST_CASE("a literal promotes like a plain number") {
  const weft::Tensor<std::uint8_t, 1> bytes = {1, 200};
  static_assert(std::same_as<weft::value_t<decltype(bytes + weft::lit<2>)>, std::uint8_t>);
  static_assert(std::same_as<weft::value_t<decltype(bytes * weft::lit<0.5>)>, float>);
  CHECK(values(bytes * weft::lit<0.5>) == List{0.5, 100});
  CHECK(values(bytes > 1 && weft::lit<true>) == List{0, 1});
  CHECK_THROWS_AS(bytes + weft::lit<-1>, weft::Error);
}

TEST_CASE("index is the position in whatever is being computed") {
  auto table = weft::empty<Index>({2, 3});
  table = weft::index<0>() * 10 + weft::index<-1>();
  CHECK(values(table) == List{0, 1, 2, 10, 11, 12});
  CHECK(values(weft::sum(table * weft::index<1>(), 1)) == List{5, 35});
  CHECK(values(weft::transpose(table + weft::index<0>())) == List{0, 11, 1, 12, 2, 13});
  CHECK(values((table + weft::index<1>())(1, weft::range(1, 3))) == List{12, 14});

  table(weft::whole, weft::range(1, 3)) = weft::index<1>();
  CHECK(values(table) == List{0, 0, 1, 10, 0, 1});
  auto shrunk = table;
  shrunk = weft::ones<Index>({1, 3}) + weft::index<1>();
  CHECK(values(shrunk) == List{1, 2, 3});
  table() = weft::ones<Index>({1, 3}) + weft::index<0>();
  CHECK(values(table) == List{1, 1, 1, 2, 2, 2});
  CHECK_THROWS_AS(table = table + weft::index<2>(), weft::Error);
  CHECK(values(table) == List{1, 1, 1, 2, 2, 2});

  auto line = weft::empty<Index>({67});
  line = weft::index<0>();
  CHECK(weft::all(line == weft::arange(67)).item());
}

TEST_CASE("debug builds check an assumed sign, on elements only") {
  for (Index length = 1; length <= 67; ++length) {
    auto x = weft::ones({length});
    x(0) = NAN;
    CHECK(weft::eval(weft::assume<Sign::positive>(x)).size() == length);
    x(-1) = 0;
    CHECK_THROWS_AS(weft::eval(weft::assume<Sign::positive>(x)), weft::Error);
  }
}

TEST_CASE("a user's function gets elements in their own types, and no padding") {
  for (int length = 1; length <= 67; ++length) {
    const auto n = weft::arange<int>(1, length + 1);
    const auto x = weft::full({length}, 0.5F);
    const auto scalars = weft::eval(
        weft::intrinsic<double>([](int d, float v, int top) { return std::div(top, d).quot + v; }, n, x, 1000));
    const auto batches = weft::eval(weft::intrinsic<int>([](auto d) { return decltype(d)(1000) / d; }, n));
    for (int at = 0; at < length; ++at) {
      const int quotient = 1000 / (at + 1);
      CHECK(scalars(at) == quotient + 0.5);
      CHECK(batches(at) == quotient);
    }
  }
}

TEST_CASE("a generic function is called on batches, in a mixed formula too") {
  const auto lanes = [](auto v) { return decltype(v)(static_cast<float>(decltype(v)::size)); };
  const auto x = weft::zeros({5});
  CHECK(weft::min(weft::cast<double>(weft::intrinsic<float>(lanes, x))).item() >= 4);
  static_assert(weft::sign_v<decltype(weft::intrinsic<float, Sign::positive>(lanes, x))> == Sign::positive);
}

TEST_CASE("functions with different captures are not taken for one") {
  const auto x = weft::ones({4});
  const auto times = [&](float scale) {
    return weft::sum(weft::intrinsic<float>([scale](float v) { return v * scale; }, x));
  };
  CHECK((times(2) + times(3)).item() == 20);
  const auto through = [&](std::function<float(float)> f) {
    return weft::sum(weft::intrinsic<float>(std::move(f), x));
  };
  CHECK((through([](float v) { return v; }) + through([](float v) { return -3 * v; })).item() == -8);
}

TEST_CASE("side effects are neither repeated, dropped nor shared") {
  int calls = 0;
  const auto counted =
      weft::intrinsic<int, Sign::any, weft::side_effects>([&](int v) { return v + calls++; }, weft::zeros<int>({5}));
  CHECK(values((counted + weft::zeros<int>({100, 5}))(99)) == List{0, 1, 2, 3, 4});
  CHECK(calls == 5);
  CHECK(counted(2) == 7);
  CHECK(calls == 10);
  CHECK(weft::eval(counted + weft::zeros<int>({0, 5})).size() == 0);
  CHECK(calls == 15);
  CHECK((weft::sum(counted) + weft::sum(counted)).item() == 195);
  CHECK(calls == 25);
}

TEST_CASE("a tape keeps a tensor as it was") {
  weft::Tensor<float, 1> x = {-1, 2};
  weft::Tape tape;
  const auto first = tape.record(x);
  const auto rectified = tape.record(weft::relu(x));
  x = 7;
  CHECK(values(weft::at_version(tape, first)) == List{-1, 2});
  const auto kept = weft::at_version(tape, rectified);
  static_assert(weft::sign_v<decltype(kept)> == Sign::non_negative);

  weft::Tape other;
  other.record(x);
  CHECK_THROWS_AS(weft::at_version(other, first), weft::Error);
  CHECK_THROWS_AS(weft::at_version(tape, weft::Version<float, 1>{}), weft::Error);
  tape.clear();
  tape.record(x);
  CHECK_THROWS_AS(weft::at_version(tape, first), weft::Error);
  CHECK(values(kept) == List{0, 2});
}
