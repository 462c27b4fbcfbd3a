#include <sys/mman.h>
#include <cstdint>

#include "support/expect.hpp"

using namespace weft;
using namespace expect;

TEST_CASE("axes are one number, a list, static, all or none") {
  const auto y = counting_up({2, 3, 4});
  CHECK(values_of(sum(y)) == shaped({}, {276}));
  CHECK(values_of(sum(y, keepdims)) == shaped({1, 1, 1}, {276}));
  CHECK(values_of(sum(y, 1)) == shaped({2, 4}, {12, 15, 18, 21, 48, 51, 54, 57}));
  CHECK(values_of(sum(y, {0, 2})) == row({60, 92, 124}));
  CHECK(values_of(sum(y, axis<0, 2>, keepdims)) == shaped({1, 3, 1}, {60, 92, 124}));
  CHECK(values_of(sum(y, {0})) == values_of(sum(y, 0)));
  CHECK(values_of(sum(y, {})) == values_of(y));
  CHECK(values_of(mean(y, {-1, 0})) == row({7.5, 11.5, 15.5}));
  CHECK(values_of(sum(ones({}))) == shaped({}, {1}));
}

TEST_CASE("reductions over no elements") {
  const auto x = zeros({0, 3});
  CHECK(values_of(sum(x, 0)) == row({0, 0, 0}));
  CHECK(values_of(mean(x, 0)) == row({not_a_number, not_a_number, not_a_number}));
  CHECK(values_of(sum(x, 1)) == row({}));
  CHECK(values_of(mean(x, 1)) == row({}));
  CHECK(values_of(max(x, 1)) == row({}));
  CHECK(values_of(max(x, 0, initial(-5))) == row({-5, -5, -5}));
  CHECK(values_of(min(counting_up({2, 2}), 1, keepdims, initial(1))) == shaped({2, 1}, {0, 1}));
  CHECK(values_of(softmax(x, 0)) == shaped({0, 3}, {}));
  CHECK((all(x).item() && !any(x).item()));
  CHECK_FAILS("weft::min: axis 0 of shape [0, 3] has no elements", min(x, 0));
  CHECK_FAILS("weft::argmax", argmax(x));
}

TEST_CASE("narrow types are summed widely") {
  CHECK(sum(Tensor<bool, 1>{true, false, true, true}).item() == 3);
  CHECK(sum(full<std::uint8_t>({300}, 255)).item() == 76500);
  CHECK(static_cast<float>(sum(ones<float16>({5000})).item()) == 5000);
  CHECK(mean(Tensor<int, 1>{1, 2}).item() == 1.5F);
  CHECK(values_of(sum(ones({17'000'000, 3}), 0)) == row({17e6, 17e6, 17e6}));
}

TEST_CASE("the first NaN wins, and otherwise the first extreme, in every position") {
  for (Index length = 1; length <= longest_row; ++length) {
    for (Index position = 0; position < length; ++position) {
      Tensor<float, 1> x = full({length}, -2.0F);
      x(position) = x(-1) = -1;
      REQUIRE(max(x).item() == -1);
      REQUIRE(argmax(x).item() == position);
      REQUIRE(any(x > -2).item());
      REQUIRE(all(x > -2).item() == (length == 1 || (length == 2 && position == 0)));
      x(position) = x(-1) = not_a_number;
      REQUIRE(argmax(x).item() == position);
      REQUIRE(argmin(x).item() == position);
      x(-1) = 5;
      x(position) = not_a_number;
      REQUIRE(std::isnan(max(x).item()));
      REQUIRE(std::isnan(min(x).item()));
    }
  }
}

TEST_CASE("argmax without an axis counts in row-major order") {
  const Tensor<float, 2> x = {{1, 9, 3}, {4, 5, 6}};
  CHECK(values_of(argmax(transpose(x), keepdims)) == shaped({1, 1}, {2}));
  CHECK(values_of(argmax(x, 0)) == row({1, 0, 1}));
}

TEST_CASE("positions are 64-bit") {
  constexpr Index length = (Index{1} << 31) + 100;
  // Pages that are only read take no memory.
  void* pages = ::mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(pages != MAP_FAILED);
  const View<std::uint8_t, 1> bytes(static_cast<std::uint8_t*>(pages), {length});
  bytes(-1) = 1;
  CHECK(argmax(bytes).item() == 2147483747);
  ::munmap(pages, length);
}

TEST_CASE("softmax") {
  const Tensor<float, 2> x = {{1000, 1000}, {1000, 1001}};
  CHECK(values_of(softmax(x)) == shaped({2, 2}, {0.5, 0.5, 0.2689414, 0.7310586}, 1e-6));
  CHECK(values_of(softmax(x, 0)) == shaped({2, 2}, {0.5, 0.2689414, 0.5, 0.7310586}, 1e-6));
  CHECK(values_of(softmax(x, {0, 1})) == shaped({2, 2}, {0.1748777, 0.1748777, 0.1748777, 0.4753669}, 1e-6));
  for (Index length = 1; length <= longest_row; ++length) {
    for (Index position = 0; position < length; ++position) {
      Tensor<float, 2> y = full({4, length}, 2.0F);
      y(0, position) = -infinity;
      y(1, position) = infinity;
      y(2, position) = not_a_number;
      y(3) = -infinity;
      Values expected = matrix(4, length, [&](Index i, Index j) {
        return i > 0 || length == 1 ? not_a_number : (j == position ? 0 : 1.0L / (length - 1));
      });
      expected.tolerance = 1e-7;
      y = softmax(y);
      REQUIRE(values_of(y) == expected);
    }
  }
}
