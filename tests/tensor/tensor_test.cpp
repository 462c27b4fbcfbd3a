#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

// As windows.h defines them.
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#include <weft/weft.hpp>
static_assert(min(1, 2) == 1 && max(1, 2) == 2, "weft must restore the macros");
#undef min
#undef max

#include "support/expect.hpp"

using namespace weft;
using namespace expect;

TEST_CASE("braces are always values") {
  CHECK(values_of(Tensor<int, 1>{3}) == row({3}));
  CHECK(values_of(Tensor<int, 1>{2, 3}) == row({2, 3}));
  CHECK(values_of(Tensor<float, 2>{{2, 3}}) == shaped({1, 2}, {2, 3}));
  CHECK(values_of(Tensor<float, 2>{{2}, {3}}) == shaped({2, 1}, {2, 3}));
  CHECK(values_of(Tensor<float, 0>{2.5F}) == shaped({}, {2.5}));
}

TEST_CASE("a negative axis of a shape counts from the end") {
  const auto x = zeros({2, 3, 4});
  CHECK((x.shape()[-1] == 4 && x.shape()[Index{-3}] == 2 && x.shape()[1] == 3 && (x + 1).shape()[-2] == 3));
  Shape<3> shape = x.shape();
  shape[-1] = 5;
  Dims dims = shape;
  dims[-2] = 6;
  CHECK(dims == Dims{2, 6, 5});
  static_assert(extents_v<Shaped<float, 2, 3>>[-1] == 3);
}

TEST_CASE("a new tensor is zeros, with every dynamic extent 0") {
  CHECK(values_of(Tensor<float, 2>()) == shaped({0, 0}, {}));
  CHECK(values_of(Shaped<float, dyn, 3>()) == shaped({0, 3}, {}));
  CHECK(values_of(Shaped<float, 1, 2>()) == shaped({1, 2}, {0, 0}));
  CHECK(values_of(Shaped<float, 10, 10>()) == matrix(10, 10, [](Index, Index) { return 0; }));
}

TEST_CASE("zeros, ones, full and eye") {
  const std::size_t rows = 1;
  CHECK(values_of(zeros<int>({rows, 2})) == shaped({1, 2}, {0, 0}));
  CHECK(values_of(zeros({0})) == shaped({0}, {}));
  CHECK(values_of(ones<bool>({})) == shaped({}, {1}));
  CHECK(values_of(ones<float16>(Shape<1>{2})) == row({1, 1}));
  CHECK(values_of(full({2}, 0.1)) == row({0.1, 0.1}));
  CHECK(values_of(full<float>({2}, 0.1)) == row({0.1F, 0.1F}));
  CHECK(values_of(eye(2, 3)) == shaped({2, 3}, {1, 0, 0, 0, 1, 0}));
  CHECK(values_of(eye<int>(3, 1)) == shaped({3, 1}, {1, 0, 0}));
  CHECK_FAILS("does not fit int8", full<std::int8_t>({1}, 128));
}

TEST_CASE("arange and linspace") {
  static_assert(has_type<decltype(arange(3)), std::int64_t> && has_type<decltype(arange(0, 1, 0.5)), float>);
  CHECK(values_of(arange(3)) == row({0, 1, 2}));
  CHECK(values_of(arange(5, 0)) == row({}));
  CHECK(values_of(arange<float>(5, 0, -2)) == row({5, 3, 1}));
  CHECK(values_of(arange(1, 1.3, 0.1)) == row({1, 1.1F, 1.2F, 1.3F}));
  CHECK(values_of(arange(INT64_MIN, INT64_MAX, INT64_MAX)) == row({INT64_MIN, -1, INT64_MAX - 1}));
  CHECK(arange(0, 1e4, 0.1)(99'999) == 9999.9F);
  CHECK_FAILS("step must not be 0", arange(0, 1, 0));
  CHECK_FAILS("finite", arange(0, infinity));
  CHECK(values_of(linspace(0, 1, 5)) == row({0, 0.25, 0.5, 0.75, 1}));
  CHECK(values_of(linspace(2, 3, 1)) == row({2}));
  CHECK(values_of(linspace(2, 3, 0)) == row({}));
  CHECK_FAILS("negative", linspace(2, 3, -1));
}

TEST_CASE("randn is standard normal and follows its seed") {
  const auto x = randn({100'001}, 1);
  CHECK(std::abs(std::accumulate(x.begin(), x.end(), 0.0) / 1e5) < 0.015);
  CHECK(std::abs(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / 1e5 - 1) < 0.02);
  CHECK(std::abs(std::count_if(x.begin(), x.end(), [](float v) { return std::abs(v) < 1; }) - 68'269) < 600);
  CHECK(same_bits(randn({9}, 1), randn({9}, 1)));
  CHECK_FALSE(same_bits(randn({9}, 1), randn({9}, 2)));
  CHECK_FALSE(same_bits(randn({9}), randn({9})));
}

TEST_CASE("tensors convert to and from spans, and iterate in row-major order") {
  Tensor<float, 2> a = counting_up({2, 3});
  const std::span<float> everything = a;
  const std::span<const float> second = a(1);
  CHECK((everything.data() == a.data() && everything.size() == 6));
  const Tensor<float, 1> copy = second;
  everything[3] = 9;
  CHECK(values_of(copy) == row({3, 4, 5}));
  CHECK_FAILS("not contiguous", static_cast<std::span<float>>(a(whole, 0)));
  const auto columns = transpose(a);
  static_assert(std::forward_iterator<decltype(columns.begin())>);
  CHECK(std::vector<float>(columns.begin(), columns.end()) == std::vector<float>{0, 9, 1, 4, 2, 5});
  CHECK((a(range(0, 0)).begin() == a(range(0, 0)).end()));
}

TEST_CASE("a View takes a pointer, strides, a layout or a container") {
  std::vector<float> memory = {0, 1, 2, 3, 4, 5};
  CHECK(values_of(View<float, 2>(memory.data(), {2, 2}, {1, 3})) == shaped({2, 2}, {0, 3, 1, 4}));
  CHECK(values_of(View<float, 1>(memory.data(), Layout({2}, {-2}, 5))) == row({5, 3}));
  CHECK(values_of(View<const float, 2>(memory, {3, 2})(2)) == row({4, 5}));
  CHECK_FAILS("does not hold 6 elements", View<float, 2>(memory, {2, 2}));
  const View<float, 1> view = memory;
  view = 7;
  CHECK(memory == std::vector<float>(6, 7));
}

TEST_CASE("the tour of the interface works as written") {
  weft::Tensor<float, 2> a = {{1, 2, 3}, {4, 5, 6}};
  weft::Tensor<float, 2> x = weft::zeros<float>({256, 1024});
  a(0, 1) = 7;
  CHECK((a.at(0, 1) == 7 && a(-1, -1) == 6 && a[1][0] == 4 && a.shape()[0] == 2 && a.size() == 6));
  x(weft::whole, weft::range(0, 8, 2)) = 1;
  auto e = weft::relu(x * 2.0 + 1);
  static_assert(std::same_as<weft::value_t<decltype(e)>, float>);
  static_assert(weft::rank_v<decltype(e)> == 2 && weft::sign_v<decltype(e)> == weft::Sign::non_negative);
  auto y = weft::eval(e);
  const float* const buffer = y.data();
  y = e;
  y += e;
  CHECK(y.data() == buffer);
  CHECK(values_of(y(9, range(5, 9))) == row({2, 6, 2, 2}));
  CHECK(weft::sum(x).item() == 1024);
  y = x - weft::mean(x, -1, weft::keepdims);
  CHECK(y(0, 1) == -1.0F / 256);
}
