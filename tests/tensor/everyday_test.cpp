// What users write without thinking twice.

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <sstream>
#include <vector>
#include <weft/weft.hpp>

namespace {

template <class X>
auto slice(const X& x, int column) {
  return x(weft::whole, column);
}

template <class X>
int expand(X& /*x*/) {
  return 7;
}

}  // namespace

TEST_CASE("a shape prints and unpacks") {
  const auto x = weft::zeros({2, 3});
  std::ostringstream out;
  out << x.shape();
  CHECK(out.str() == "[2, 3]");
  const auto [rows, cols] = x.shape();
  CHECK(rows * 10 + cols == 23);
}

TEST_CASE("weft's internals do not capture a user's own functions") {
  weft::Tensor<float, 2> a = {{1, 2}, {3, 4}};
  auto view = a();
  auto doubled = a * 2;
  CHECK(slice(view, 0)(1) == 3);
  CHECK(slice(doubled, 0)(1) == 6);
  CHECK(expand(doubled) == 7);
}

TEST_CASE("standard algorithms work on slices") {
  weft::Tensor<int, 2> a = {{3, 9, 6}, {1, 8, 5}, {2, 7, 4}};
  static_assert(std::random_access_iterator<decltype(a().begin())>);
  const auto column = a(weft::whole, 0);
  std::sort(column.begin(), column.end());
  CHECK(std::vector<int>(a.begin(), a.end()) == std::vector<int>{1, 9, 6, 2, 8, 5, 3, 7, 4});
  const auto transposed = weft::transpose(a);
  std::sort(transposed.begin(), transposed.end());
  CHECK(std::vector<int>(a.begin(), a.end()) == std::vector<int>{1, 4, 7, 2, 5, 8, 3, 6, 9});
  a(0) = {7, 8, 9};
  CHECK(a(0, 2) == 9);
}

TEST_CASE("the 16-bit floats have limits and compound assignment") {
  using Half = std::numeric_limits<weft::float16>;
  using Brain = std::numeric_limits<weft::bfloat16>;
  CHECK(float(Half::lowest()) == -65504);
  CHECK(float(Half::min()) == 0x1p-14F);
  CHECK(float(Half::denorm_min()) == 0x1p-24F);
  CHECK(float(Half::epsilon()) == 0x1p-10F);
  CHECK(float(Brain::max()) == 0x1.fep127F);
  CHECK(float(Brain::infinity()) == INFINITY);
  CHECK(std::isnan(float(Brain::quiet_NaN())));
  weft::Tensor<weft::float16, 1> x = {2048};
  x(0) += 3;
  CHECK(float(x(0)) == 2052);
}

TEST_CASE("a number becomes a rank-0 tensor by the rules of assignment") {
  CHECK(weft::Tensor<float, 0>(2.5).item() == 2.5F);
  CHECK_THROWS_AS((weft::Tensor<std::uint8_t, 0>(300)), weft::Error);
}

TEST_CASE("equal short rows have equal sums, wherever they lie") {
  auto points = weft::empty({2053, 3});
  points() = weft::Tensor<float, 1>{1e8F, -1e8F, 1};
  const auto sums = weft::eval(weft::sum(points, 1));
  CHECK(weft::min(sums).item() == weft::max(sums).item());
}

TEST_CASE("a constant of another type is converted and packed once") {
  const auto w = weft::constant(weft::full<weft::float16>({64, 256}, 0.5));
  const auto x = weft::ones({8, 64});
  for (int run = 0; run < 2; ++run) {
    CHECK(weft::max(weft::abs(weft::matmul(x, w) - 32)).item() == 0);
    CHECK(w.buffer().cache()->count() == 2);
  }
}

TEST_CASE("a user's function is not copied for each row") {
  struct Counting {
    int* copies;
    explicit Counting(int* counter) : copies(counter) {}
    Counting(const Counting& other) : copies(other.copies) { ++*copies; }
    float operator()(float a, float b) const { return a + b; }
  };
  int copies = 0;
  const auto e = weft::intrinsic<float>(Counting(&copies), weft::ones({1000, 100}), weft::ones({100}));
  copies = 0;
  CHECK(weft::eval(e)(999, 99) == 2);
  CHECK(copies == 0);
}

TEST_CASE("an indexed expression reads its indices when it is evaluated") {
  const weft::Tensor<float, 1> x = {10, 20, 30};
  weft::Tensor<weft::Index, 1> indices = {0};
  const auto picked = (x * 2)(indices);
  indices(0) = 2;
  CHECK(picked.item() == 60);
}

TEST_CASE("a number does not drag integers through float") {
  const weft::Tensor<int, 1> x = {16777217};
  CHECK(weft::max(x, weft::initial(-INFINITY)).item() == 16777217);
  CHECK_FALSE(weft::allclose(x, 16777216.0, {.rtol = 0, .atol = 0}));
  CHECK_THROWS_AS(weft::split(x, weft::Index{1} << 50), weft::Error);
}
