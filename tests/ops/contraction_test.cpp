#include <cstdint>
#include <random>
#include <type_traits>

#include "support/expect.hpp"

namespace {

using namespace expect;
using weft::Contraction;
using weft::Tensor;

TEST_CASE("contraction types") {
  const Tensor<std::int8_t, 1> a = {100, 100};
  const Tensor<std::int8_t, 1> b = {2, 1};
  static_assert(has_type<decltype(weft::matmul(a, b)), std::int32_t>);
  static_assert(has_type<decltype(weft::matmul<Contraction<void, float>>(a, b)), float>);
  static_assert(has_type<decltype(weft::matmul<Contraction<weft::bfloat16>>(a, b)), weft::bfloat16>);
  CHECK(weft::matmul(a, b, weft::naive).item() == 300);
  CHECK(weft::matmul<std::int8_t>(a, b).item() == 44);
  CHECK(weft::matmul<Contraction<void, std::int8_t, std::int32_t>>(a, b).item() == 44);

  const Tensor<float, 1> x = {1e8F, 1.75F, -1e8F};
  const auto ones = weft::ones<float>({3});
  CHECK(weft::matmul(x, ones, weft::naive).item() == 0);
  CHECK(weft::matmul<Contraction<void, double>>(x, ones, weft::naive).item() == 1.75F);
  CHECK(weft::matmul<Contraction<std::int32_t>>(x, ones, weft::naive).item() == 1);
}

/// Every value of a byte, or small whole numbers whose sums are exact in float.
template <class T>
Tensor<T, 2> narrow_values(Index rows, Index cols) {
  static std::minstd_rand random;
  auto tensor = weft::empty<T>({rows, cols});
  for (T& value : tensor) value = static_cast<T>(static_cast<int>(random() % (sizeof(T) == 1 ? 256 : 9)) - 4);
  return tensor;
}

template <class A, class B>
void check_narrow_products() {
  using Wide = Contraction<void, void, std::conditional_t<sizeof(A) == 1, std::int32_t, float>>;
  for (const auto& [rows, depth, cols] : {weft::Shape<3>{1, 1, 1}, {7, 0, 3}, {13, 67, 81}, {26, 2502, 144}}) {
    const auto a = narrow_values<A>(rows, depth);
    const auto b = weft::constant(narrow_values<B>(cols, depth));
    const Values expected = product(values_of(a), values_of(weft::transpose(b)));
    CHECK(values_of(weft::matmul<Wide>(a, weft::transpose(b))) == expected);
    CHECK(values_of(weft::matmul<Wide>(a, weft::eval(weft::transpose(b))) * 1) == expected);
  }
}

TEST_CASE("products of bytes and of bfloat16 are exact where they fit") {
  check_narrow_products<std::int8_t, std::int8_t>();
  check_narrow_products<std::uint8_t, std::uint8_t>();
  check_narrow_products<std::uint8_t, std::int8_t>();
  check_narrow_products<weft::bfloat16, weft::bfloat16>();
}

TEST_CASE("the naive back end takes batches, vectors and any strides") {
  const auto a = small_integers({3, 5, 7}, 1);
  const auto b = small_integers({4, 7}, 2);
  const auto right = weft::flip(weft::transpose(b), 0);
  const auto all = weft::eval(weft::matmul(a, right, weft::naive));
  for (Index entry = 0; entry < 3; ++entry)
    CHECK(values_of(all(entry)) == product(values_of(a(entry)), values_of(right)));
  CHECK(values_of(weft::matmul(a(1, 2), right, weft::naive)) == values_of(all(1, 2)));
  CHECK(values_of(weft::matmul(a, right(weft::whole, 3), weft::naive)) == values_of(all(weft::ellipsis, 3)));
  CHECK_FAILS("do not fit", weft::matmul(a, b, weft::naive));
}

}  // namespace
