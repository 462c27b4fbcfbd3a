#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <thread>
#include <vector>

#include "support/counting_new.hpp"
#include "support/expect.hpp"

using namespace weft;
using namespace expect;

TEST_CASE("a tensor is row-major and contiguous whatever it is made from") {
  const Tensor<float, 2> a = transpose(counting_up({2, 3}));
  CHECK(a.strides() == Shape<2>{2, 1});
  CHECK(read(a.data(), {6}, {1}) == row({0, 3, 1, 4, 2, 5}));
  CHECK(reinterpret_cast<std::uintptr_t>(a.data()) % 64 == 0);
  static_assert(std::same_as<decltype(a.size()), std::int64_t>);
}

TEST_CASE("assigning to a tensor of the right shape allocates nothing once warm") {
  const Tensor<float, 2> a = ones({40, 40});
  Tensor<float, 2> y = zeros({40, 40});
  const float* const buffer = y.data();
  const auto work = [&] {
    y = a;
    y = transpose(y);
    y(range(1, none)) = y(range(none, -1));
    y = y + sum(y, 0);
    y = matmul(y, a) + y;
  };
  release_scratch();
  CHECK(allocations_in(work) > 0);
  CHECK(allocations_in(work) == 0);
  CHECK(y.data() == buffer);
  CHECK(y(39, 39) == 41 * 41);
}

TEST_CASE("building expressions and slices allocates nothing, and eval only its result") {
  const Tensor<float, 2> a = ones({40, 40});
  CHECK(allocations_in([&] { relu(matmul(a, transpose(a)) + reshape(a, {-1})(range(0, 40))); }) == 0);
  CHECK(allocations_in([&] { eval(a + a); }) == 1);
}

TEST_CASE("small tensors never touch the heap") {
  static_assert(sizeof(Shaped<float, 3, 3>) == 9 * sizeof(float));
  static_assert(sizeof(Shaped<float, 8, 8>) == 256 && sizeof(Shaped<float, 65>) < 65 * sizeof(float));
  release_scratch();
  Shaped<float, 2, 2> a = {{1, 2}, {3, 4}};
  CHECK(allocations_in([&] { a = matmul(a, a) + sum(a, axis<0>); }) == 0);
  CHECK(allocations_in([&] { a = transpose(a); }) == 0);
  CHECK(values_of(a) == shaped({2, 2}, {11, 19, 16, 28}));
}

TEST_CASE("release_scratch frees the arena") {
  Tensor<float, 2> a = ones({40, 40});
  release_scratch();
  const long before = live_blocks;
  a = transpose(a);
  const long held = live_blocks - before;
  const std::size_t bytes = scratch_bytes();
  release_scratch();
  const long left = live_blocks - before;
  CHECK(held == 1);
  CHECK(bytes >= sizeof(float) * 40 * 40);
  CHECK(left == 0);
  CHECK(scratch_bytes() == 0);
}

TEST_CASE("each thread has its own arena, which ends with it") {
  Tensor<float, 2> a = ones({40, 40});
  release_scratch();
  const long before = live_blocks;
  std::size_t in_thread = 0;
  std::thread([&] {
    a = transpose(a);
    in_thread = scratch_bytes();
  }).join();
  const long left = live_blocks - before;
  CHECK(in_thread > 0);
  CHECK(scratch_bytes() == 0);
  CHECK(left == 0);
}

TEST_CASE("use_scratch supplies the arena, and what does not fit comes from the heap") {
  constexpr auto untouched = std::byte{0xAB};
  std::vector<std::byte> memory(1 << 18, untouched);
  const Values transposed = matrix(40, 40, [](Index i, Index j) { return j * 40 + i; });
  for (const std::size_t supplied : {0, 10, 1000, 1 << 17}) {
    CAPTURE(supplied);
    Tensor<float, 2> a = counting_up({40, 40});
    use_scratch(std::span(memory).subspan(1, supplied));
    const long before = live_blocks;
    const long taken = allocations_in([&] { a = transpose(a); });
    const long left = live_blocks - before;
    CHECK((taken == 0) == (supplied == 1 << 17));
    CHECK(left == 0);
    CHECK(scratch_bytes() <= supplied);
    release_scratch();
    CHECK(values_of(a) == transposed);
    CHECK(memory[0] == untouched);
    CHECK(std::all_of(memory.begin() + 1 + supplied, memory.end(), [&](std::byte b) { return b == untouched; }));
  }
}
