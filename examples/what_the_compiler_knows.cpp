// What weft works out from types alone. Every claim below is checked as this file compiles.

#include <concepts>
#include <cstdint>
#include <iostream>
#include <weft/weft.hpp>

namespace {

using weft::axis, weft::Dims, weft::dyn, weft::lit, weft::Sign;

template <class E, class T>
constexpr bool holds = std::same_as<weft::value_t<E>, T>;

void types(const weft::Tensor<std::uint8_t, 1>& bytes, const weft::Tensor<std::int8_t, 1>& offsets,
           const weft::Tensor<float, 1>& x) {
  // A number counts by its class alone, so 2.0 does not turn floats into doubles.
  static_assert(holds<decltype(x * 2.0), float>);
  static_assert(holds<decltype(bytes + 1), std::uint8_t>);
  static_assert(holds<decltype(bytes * 0.5), float>);

  // Two tensors meet in a type that holds both.
  static_assert(holds<decltype(bytes + offsets), std::int16_t>);
  static_assert(holds<decltype(x + weft::cast<double>(bytes)), double>);

  // Some operators have a rule of their own.
  static_assert(holds<decltype(bytes / bytes), float>);
  static_assert(holds<decltype(x > 0), bool>);
  static_assert(holds<decltype(weft::sum(x > 0)), std::int64_t>);
}

void signs(const weft::Tensor<float, 1>& x, const weft::Tensor<int, 1>& counts) {
  static_assert(weft::sign_v<decltype(x)> == Sign::any);
  static_assert(weft::sign_v<decltype(weft::relu(x))> == Sign::non_negative);
  static_assert(weft::sign_v<decltype(-weft::abs(x))> == Sign::non_positive);

  // The value of lit<1> is in its type, and that of 1 is not.
  static_assert(weft::sign_v<decltype(weft::relu(x) + lit<1>)> == Sign::positive);
  static_assert(weft::sign_v<decltype(weft::relu(x) + 1)> == Sign::any);

  // It claims only what always holds: exp can underflow to zero, and integers wrap.
  static_assert(weft::sign_v<decltype(weft::exp(x))> == Sign::non_negative);
  static_assert(weft::sign_v<decltype(weft::relu(counts) + lit<1>)> == Sign::any);
}

void extents(const weft::Shaped<float, dyn, 3>& points, const weft::Shaped<float, 3, 2>& projection,
             const weft::Tensor<float, 2>& anything) {
  static_assert(weft::extents_v<decltype(weft::matmul(points, projection))> == Dims{dyn, 2});
  static_assert(weft::extents_v<decltype(weft::transpose(points))> == Dims{3, dyn});
  static_assert(weft::extents_v<decltype(points(weft::whole, weft::newaxis))> == Dims{dyn, 1, 3});

  // Whatever broadcasts with 3 columns gives 3 columns.
  static_assert(weft::extents_v<decltype(points + anything)> == Dims{dyn, 3});

  // An axis given as a number leaves only the rank known.
  static_assert(weft::extents_v<decltype(weft::mean(points, axis<0>))> == Dims{3});
  static_assert(weft::extents_v<decltype(weft::mean(points, 0))> == Dims{dyn});
}

}  // namespace

int main() {
  types({}, {}, {});
  signs({}, {});
  extents({}, {}, {});

  // Small static tensors need no heap. Swapping the operands of matmul is an error at compile time; try it.
  const weft::Shaped<float, 1, 3> point = {{1, 2, 3}};
  const weft::Shaped<float, 3, 2> projection = {{1, 0}, {0, 1}, {1, 1}};
  const auto projected = weft::eval(weft::matmul(point, projection));
  static_assert(std::same_as<decltype(projected), const weft::Shaped<float, 1, 2>>);
  std::cout << projected << '\n';
}
