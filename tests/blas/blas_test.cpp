#include <weft/blas.hpp>

#include "support/expect.hpp"

namespace {

using namespace expect;
using weft::whole;

TEST_CASE_TEMPLATE("blas multiplies matrices of every layout", T, float, double) {
  const auto x = small_integers<T>({40, 40}, 1);
  auto y = weft::zeros<T>({40, 40});
  // Dense or not, by rows or by columns, backwards, with gaps, and with one row repeated.
  const weft::Shape<2> strides[] = {{19, 1}, {40, 1}, {1, 40}, {-20, 1}, {40, 2}, {0, 1}};
  for (const Index rows : {1, 5}) {
    for (const Index depth : {0, 1, 19}) {
      for (const Index cols : {1, 17}) {
        for (const auto& left : strides) {
          for (const auto& right : strides) {
            const weft::View<const T, 2> a(x.data() + 400, {rows, depth}, left);
            const weft::View<const T, 2> b(x.data() + 500, {depth, cols}, right);
            const weft::View<T, 2> out(y.data() + 400, {rows, cols}, left[0] == 0 ? strides[2] : left);
            out() = weft::matmul(a, b, weft::blas);
            CHECK(values_of(out) == product(values_of(a), values_of(b)));
          }
        }
      }
    }
  }
}

TEST_CASE("blas broadcasts batches, takes vectors, and may overwrite an operand") {
  const auto a = small_integers({2, 1, 5, 7}, 1);
  const auto b = small_integers({3, 7, 4}, 2);
  const auto check = [](const auto& left, const auto& right) {
    CHECK(values_of(weft::matmul(left, right, weft::blas)) == values_of(weft::matmul(left, right, weft::naive)));
  };
  check(a, b);
  check(a(1, 0, 2), b);
  check(a, b(0, whole, 1));
  check(a(1, 0, 2), b(0, whole, 1));

  auto square = small_integers({9, 9}, 3);
  const Values expected = product(values_of(square), values_of(square));
  square = weft::matmul(square, square, weft::blas);
  CHECK(values_of(square) == expected);
}

TEST_CASE("blas gives NaN for zero times infinity, and refuses sizes past 32 bits") {
  const auto x = weft::full<float>({2, 2}, infinity);
  CHECK(std::isnan(weft::matmul(weft::zeros<float>({2, 2}), x, weft::blas)(0, 0)));
  const weft::View<const float, 1> huge(x.data(), {Index{1} << 31}, {0});
  CHECK_FAILS("too large", weft::matmul(huge, huge, weft::blas));
}

}  // namespace
