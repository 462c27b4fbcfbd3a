#include "weft/tensor/print.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include <weft/weft.hpp>

// Unless a case says otherwise, each expected text is what str() gives in NumPy 2.5.

namespace {

using weft::Tensor;
using weft::View;

template <class X>
std::string text(const X& x) {
  std::ostringstream out;
  out << x;
  return out.str();
}

template <class T>
std::string row(std::initializer_list<T> values) {
  return text(View<const T, 1>(values.begin(), {values.size()}));
}

template <class T>
std::string scalar(T value) {
  return text(View<T, 0>(&value, {}));
}

TEST_CASE("floats line up, with their shortest digits up to eight places") {
  CHECK(text(Tensor<float, 2>{{1.5, -2, 3}, {40, 0.125, 6}}) == "[[ 1.5   -2.     3.   ]\n [40.     0.125  6.   ]]");
  CHECK(row({1.0 / 3, 2.0 / 3}) == "[0.33333333 0.66666667]");
  CHECK(row({1.0F / 3, 2.0F / 3}) == "[0.33333334 0.6666667 ]");
  CHECK(row<weft::float16>({1.0F / 3, 0.1F, 0x1p-6F}) == "[0.3333  0.1     0.01563]");
}

TEST_CASE("bfloat16, which NumPy lacks, gets the digits that identify it") {
  // The neighbours of 3.140625 are 3.125 and 3.15625.
  CHECK(row<weft::bfloat16>({3.140625F, 0.1F}) == "[3.14 0.1 ]");
}

TEST_CASE("large, small or widely spread values switch to scientific notation") {
  CHECK(row<double>({1, 1000}) == "[   1. 1000.]");
  CHECK(row<double>({1, 1001}) == "[1.000e+00 1.001e+03]");
  CHECK(row({1e-5, 1.5e-5}) == "[1.0e-05 1.5e-05]");
  CHECK(row({1e6F}) == "[1.e+06]");
  CHECK(row({1e6}) == "[1000000.]");
  CHECK(row({1e8}) == "[1.e+08]");
  CHECK(row({1e-100, -1.25}) == "[ 1.00e-100 -1.25e+000]");
  CHECK(row({1e-5F, 1.0F / 3}) == "[9.9999997e-06 3.3333334e-01]");
}

TEST_CASE("nan, inf and negative zero") {
  CHECK(row<double>({NAN, 1, -INFINITY}) == "[ nan   1. -inf]");
  CHECK(row<double>({NAN, 1e10, -0.0}) == "[    nan  1.e+10 -0.e+00]");
}

TEST_CASE("integers and bools") {
  CHECK(row<std::int8_t>({-128, 5}) == "[-128    5]");
  CHECK(row<std::uint64_t>({UINT64_MAX, 0}) == "[18446744073709551615                    0]");
  CHECK(row({true, true}) == "[ True  True]");
}

TEST_CASE("rank 0 prints as a number, and an empty tensor as brackets") {
  CHECK(scalar(1.0 / 3) == "0.3333333333333333");
  CHECK(scalar(2.0F) == "2.0");
  CHECK(scalar(1e16) == "1e+16");
  CHECK(scalar(1.5e-7F) == "1.5e-07");
  CHECK(scalar(-3) == "-3");
  CHECK(scalar(true) == "True");
  CHECK(text(weft::empty<float>({2, 0, 3})) == "[]");
}

TEST_CASE("rows wrap at 75 columns") {
  auto quarters = weft::empty<double>({2, 20});
  for (int i = 0; i < 40; ++i) quarters.data()[i] = i / 4.0;
  CHECK(text(quarters) ==
        "[[0.   0.25 0.5  0.75 1.   1.25 1.5  1.75 2.   2.25 2.5  2.75 3.   3.25\n"
        "  3.5  3.75 4.   4.25 4.5  4.75]\n"
        " [5.   5.25 5.5  5.75 6.   6.25 6.5  6.75 7.   7.25 7.5  7.75 8.   8.25\n"
        "  8.5  8.75 9.   9.25 9.5  9.75]]");
}

TEST_CASE("blocks are set apart, and past 1000 elements only the edges show") {
  std::vector<int> counting(2000);
  std::iota(counting.begin(), counting.end(), 0);
  CHECK(text(View<int, 3>(counting.data(), {2, 2, 2})) == "[[[0 1]\n  [2 3]]\n\n [[4 5]\n  [6 7]]]");
  CHECK(text(View<int, 1>(counting.data(), {1000})).find("...") == std::string::npos);
  CHECK(text(View<int, 1>(counting.data(), {1001})) == "[   0    1    2 ...  998  999 1000]");
  CHECK(text(View<int, 2>(counting.data(), {40, 50})) ==
        "[[   0    1    2 ...   47   48   49]\n"
        " [  50   51   52 ...   97   98   99]\n"
        " [ 100  101  102 ...  147  148  149]\n"
        " ...\n"
        " [1850 1851 1852 ... 1897 1898 1899]\n"
        " [1900 1901 1902 ... 1947 1948 1949]\n"
        " [1950 1951 1952 ... 1997 1998 1999]]");
}

TEST_CASE("hidden elements are not read") {
  int seven = 7;
  CHECK(text(View<int, 1>(&seven, {weft::Index{1} << 50U}, {0})) == "[7 7 7 ... 7 7 7]");
}

TEST_CASE("slices, expressions and run-time tensors print too") {
  const Tensor<int, 2> x = {{1, 2}, {3, 4}};
  CHECK(text(weft::flip(weft::transpose(x), 0)) == "[[2 4]\n [1 3]]");
  CHECK(text(x > 2) == "[[False False]\n [ True  True]]");
  CHECK(text(weft::Shaped<int, 2>{1, 20}) == "[ 1 20]");
  CHECK(text(weft::AnyTensor(x)) == "[[1 2]\n [3 4]]");
  CHECK(text(weft::AnyConstant(x)) == "[[1 2]\n [3 4]]");
}

}  // namespace
