#include <doctest/doctest.h>

#include <cstdint>
#include <limits>
#include <vector>
#include <weft/weft.hpp>

namespace {

__extension__ using Wide = __int128;

/// All values of a byte, or the edges of a wider type.
template <class T>
std::vector<T> samples() {
  std::vector<T> values;
  for (int small = sizeof(T) == 1 ? -128 : -9; small < (sizeof(T) == 1 ? 128 : 70); ++small)
    values.push_back(static_cast<T>(small));
  for (const T edge : {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()}) {
    values.insert(values.end(), {edge, T(edge ^ 1), T(edge / 2), T(edge / 3)});
  }
  return values;
}

Wide floor_quotient(Wide a, Wide b) { return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

}  // namespace

TEST_CASE_TEMPLATE("integer division and shifts have a result for every pair", T, std::int8_t, std::uint16_t,
                   std::int32_t, std::int64_t) {
  const std::vector<T> values = samples<T>();
  const weft::View<const T, 1> b = values;
  const auto a = b(weft::whole, weft::newaxis);
  const auto wrong = [&](const weft::Tensor<T, 2>& results, Wide (*expected)(Wide, Wide)) {
    int count = 0;
    const T* result = results.data();
    for (const T x : values) {
      for (const T y : values) count += *result++ == static_cast<T>(expected(x, y)) ? 0 : 1;
    }
    return count;
  };
  constexpr int width = 8 * sizeof(T);
  CHECK(wrong(weft::trunc_div(a, b), [](Wide x, Wide y) { return y == 0 ? 0 : x / y; }) == 0);
  CHECK(wrong(weft::floor_div(a, b), floor_quotient) == 0);
  CHECK(wrong(weft::ceil_div(a, b), [](Wide x, Wide y) { return -floor_quotient(-x, y); }) == 0);
  CHECK(wrong(weft::rem(a, b), [](Wide x, Wide y) { return y == 0 ? 0 : x % y; }) == 0);
  CHECK(wrong(weft::mod(a, b), [](Wide x, Wide y) { return y == 0 ? 0 : x - floor_quotient(x, y) * y; }) == 0);
  CHECK(wrong(a << b, [](Wide x, Wide y) { return y < 0 || y >= width ? 0 : x << y; }) == 0);
  CHECK(wrong(a >> b, [](Wide x, Wide y) { return x >> (y < 0 || y >= width ? width : y); }) == 0);
  CHECK(wrong((a & b) | (~a ^ b), [](Wide x, Wide y) { return (x & y) | (~x ^ y); }) == 0);
}
