#include <cstdint>
#include <random>
#include <utility>

#include "support/expect.hpp"

using namespace weft;
using namespace expect;

namespace {

template <class Assignment>
Index scratch_for(const Assignment& assignment) {
  release_scratch();
  assignment();
  return static_cast<Index>(scratch_bytes());
}

/// A slice of a square matrix at a random place, with random steps, and perhaps transposed.
Slice<float, 2> random_slice(Tensor<float, 2>& square, Index rows, Index cols, std::minstd_rand& random) {
  const auto random_range = [&](Index length) {
    const Index step = 1 + static_cast<Index>(random() % 2);
    const Index reach = (length - 1) * step + 1;
    // Starting near the corner makes most pairs of slices overlap.
    const auto start = static_cast<Index>(random() % (random() % 2 == 0 ? 3 : square.shape()[0] - reach + 1));
    return range(start, start + reach, step);
  };
  const bool transposed = random() % 3 == 0;
  const auto down = random_range(rows);
  const auto across = random_range(cols);
  const auto slice = transposed ? transpose(square)(down, across) : square(down, across);
  return random() % 4 == 0 ? flip(slice, random() % 2) : slice;
}

}  // namespace

TEST_CASE("a tensor takes its own transpose") {
  Tensor<float, 2> a = {{1, 5}, {2, 7}};
  a += transpose(a);
  CHECK(values_of(a) == shaped({2, 2}, {2, 7, 7, 14}));
  a = {{1, 2, 3}, {4, 5, 6}};
  a = transpose(a);
  CHECK(values_of(a) == shaped({3, 2}, {1, 4, 2, 5, 3, 6}));
  a = counting_up({70, 70});
  a = transpose(a);
  CHECK(values_of(a) == matrix(70, 70, [](Index i, Index j) { return j * 70 + i; }));
}

TEST_CASE("a small tensor takes its own transpose") {
  Shaped<float, 2, 2> a = {{1, 5}, {2, 7}};
  a = transpose(a);
  CHECK(values_of(a) == shaped({2, 2}, {1, 2, 5, 7}));
  a += transpose(a);
  CHECK(values_of(a) == shaped({2, 2}, {2, 7, 7, 14}));
  a(range(none, none, -1)) = a;
  CHECK(values_of(a) == shaped({2, 2}, {7, 14, 2, 7}));
}

TEST_CASE("a broadcast part of the destination is read before any write") {
  Tensor<float, 2> a = counting_up({40, 40});
  a += a(1);
  CHECK(values_of(a) == matrix(40, 40, [](Index i, Index j) { return 40 * i + j + 40 + j; }));
  a = counting_up({40, 40});
  a += a(whole, range(1, 2));
  CHECK(values_of(a) == matrix(40, 40, [](Index i, Index j) { return 40 * i + j + 40 * i + 1; }));
  a = counting_up({40, 40});
  a += a(0, range(1, 2));
  CHECK(values_of(a) == matrix(40, 40, [](Index i, Index j) { return 40 * i + j + 1; }));
}

TEST_CASE("a reduction of the destination runs before any write") {
  Tensor<float, 2> x = {{2, 8}, {4, 2}};
  x = x / max(x, 0);
  CHECK(values_of(x) == shaped({2, 2}, {0.5, 1, 1, 0.25}));
  x = counting_up({40, 40});
  x(-1) = max(x, 1);
  CHECK(values_of(x) == matrix(40, 40, [](Index i, Index j) { return i == 39 ? 40 * j + 39 : 40 * i + j; }));
}

TEST_CASE("a reshaped expression of the destination is read first") {
  Tensor<float, 2> a = counting_up({2, 3});
  a = reshape(transpose(a) + transpose(a), {2, 3});
  CHECK(values_of(a) == shaped({2, 3}, {0, 6, 2, 8, 4, 10}));
}

TEST_CASE("a matrix product may overwrite its operands") {
  for (const Index size : {3, 70}) {
    const Tensor<float, 2> original = small_integers({size, size}, 1);
    const Values square = product(values_of(original), values_of(original));
    Tensor<float, 2> a = original;
    a = matmul(a, a);
    CHECK(values_of(a) == square);
    a = original;
    a = matmul(original, original) + transpose(a);
    CHECK(values_of(a) ==
          matrix(size, size, [&](Index i, Index j) { return square.elements[i * size + j] + original(j, i); }));
  }
}

TEST_CASE("partial sums stay out of a destination that the epilogue reads") {
  const auto a = small_integers({9, 2500}, 1);
  const auto b = small_integers({2500, 37}, 2);
  const Values sums = product(values_of(a), values_of(b));
  Tensor<float, 2> y = counting_up({9, 37});
  y = matmul(a, b) + y;
  CHECK(values_of(y) == matrix(9, 37, [&](Index i, Index j) { return sums.elements[i * 37 + j] + (i * 37 + j); }));
  y = counting_up({9, 37});
  y = matmul(a, b) / 2 - y;
  CHECK(values_of(y) == matrix(9, 37, [&](Index i, Index j) { return sums.elements[i * 37 + j] / 2 - (i * 37 + j); }));
}

TEST_CASE("elements of another size in the same memory are read first") {
  Tensor<float, 1> memory = empty({longest_row});
  const View<std::uint8_t, 1> bytes(reinterpret_cast<std::uint8_t*>(memory.data()), {longest_row});
  for (Index at = 0; at < longest_row; ++at) bytes(at) = static_cast<std::uint8_t>(at);
  memory = bytes;
  CHECK(values_of(memory) == values_of(counting_up({longest_row})));
}

TEST_CASE("random overlapping slices give the result of reading everything first") {
  constexpr Index size = 48;
  std::minstd_rand random(7);
  for (int trial = 0; trial < 500; ++trial) {
    Tensor<float, 2> square = counting_up({size, size});
    const Index rows = 1 + static_cast<Index>(random() % 20);
    const Index cols = 1 + static_cast<Index>(random() % 20);
    const auto out = random_slice(square, rows, cols, random);
    const auto a = random_slice(square, rows, cols, random);
    const auto b = random_slice(square, random() % 4 == 0 ? 1 : rows, random() % 4 == 0 ? 1 : cols, random);
    const bool adds = trial % 2 == 0;
    Tensor<float, 2> expected = square;
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < cols; ++j) {
        expected.data()[&out(i, j) - square.data()] = a(i, j) + (adds ? b(i % b.shape()[0], j % b.shape()[1]) : 0);
      }
    }
    if (adds) {
      out = a + b;
    } else {
      out() = a;
    }
    CAPTURE(trial);
    REQUIRE(same_bits(square, expected));
  }
}

TEST_CASE("assignment takes a temporary only when it must") {
  constexpr Index size = 512;
  constexpr Index row_bytes = size * Index{sizeof(float)};  // more than the plan of a loop takes
  constexpr Index half_bytes = size * row_bytes / 2;
  Tensor<float, 2> a = ones({size, size});
  const Tensor<float, 2> b = ones({size, size});
  CHECK(scratch_for([&] { a = a + b; }) < row_bytes);
  CHECK(scratch_for([&] { a(range(0, size / 2)) = a(range(size / 2, none)); }) < row_bytes);
  CHECK(scratch_for([&] { a(whole, range(0, size / 2)) = a(whole, range(size / 2, none)); }) < row_bytes);

  // Strided operands pass through tiles, which are far smaller than a copy.
  CHECK(scratch_for([&] { a(whole, range(0, none, 2)) = a(whole, range(1, none, 2)); }) < half_bytes / 4);
  CHECK(scratch_for([&] { transpose(a) += transpose(b); }) < half_bytes / 4);
  CHECK(scratch_for([&] { a = a + transpose(b); }) < half_bytes / 4);
  CHECK(scratch_for([&] { a += a(0); }) < half_bytes / 4);
  CHECK(scratch_for([&] { a = a / max(a, 0); }) < half_bytes / 4);
  CHECK(scratch_for([&] { a = transpose(a); }) >= 2 * half_bytes);
}
