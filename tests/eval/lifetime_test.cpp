#include <sys/mman.h>
#include <unistd.h>
#include <optional>
#include <thread>
#include <utility>

#include "support/expect.hpp"

using namespace weft;
using namespace expect;

namespace {

auto affine(const Tensor<float, 1>& x) { return (x - 1) * 3 + 2; }

auto of_local_heap_tensors() {
  const Tensor<float, 2> x = {{1, 2}, {3, 4}};
  const float scale = 10;
  return transpose(x) * scale + sum(x, 0) + ones({2});
}

auto of_local_small_tensors() {
  const Shaped<float, 2, 2> x = {{1, 2}, {3, 4}};
  return transpose(x) * 10 + x(1) + x(range(0, 2), 0);
}

}  // namespace

TEST_CASE("an expression outlives its inner nodes, numbers and temporary tensors") {
  const auto from_temporary = affine(Tensor<float, 1>{2, 4});
  const auto from_heap = of_local_heap_tensors();
  const auto from_small = of_local_small_tensors();
  CHECK(values_of(from_temporary) == row({5, 11}));
  CHECK(values_of(from_heap) == shaped({2, 2}, {15, 37, 25, 47}));
  CHECK(values_of(from_small) == shaped({2, 2}, {14, 37, 24, 47}));
}

TEST_CASE("a copy of an expression outlives the original") {
  std::optional original = affine(Tensor<float, 1>{2, 4});
  const auto copy = *original;
  original.reset();
  CHECK(values_of(copy) == row({5, 11}));
}

TEST_CASE("a slice keeps a heap tensor's buffer alive") {
  const auto slice = counting_up({3, 4})(1, range(1, 3));
  const auto reshaped = reshape(transpose(counting_up({2, 2})), {4});
  const auto frozen = constant(counting_up({2, 2}))(1);
  CHECK(values_of(slice) == row({5, 6}));
  CHECK(values_of(reshaped) == row({0, 2, 1, 3}));
  CHECK(values_of(frozen) == row({2, 3}));
}

TEST_CASE("a slice of a small temporary holds its own elements") {
  const auto slice = Shaped<float, 2, 2>{{1, 2}, {3, 4}}(1);
  const auto flat = flatten(Shaped<float, 2, 2>{{1, 2}, {3, 4}});
  CHECK(values_of(slice) == row({3, 4}));
  CHECK(values_of(flat) == row({1, 2, 3, 4}));
}

TEST_CASE("an expression reads heap operands when it is evaluated") {
  Tensor<float, 1> x = {2, 4};
  const auto e = affine(x);
  const float* const buffer = x.data();
  x(0) = 1;
  CHECK(values_of(e) == row({2, 11}));

  SUBCASE("a tensor of the same shape is written into the shared buffer") {
    const Tensor<float, 1> other = {0, 3};
    x = other;
    CHECK(values_of(e) == row({-1, 8}));
  }
  SUBCASE("even from an rvalue") {
    x = Tensor<float, 1>{0, 3};
    CHECK(x.data() == buffer);
    CHECK(values_of(e) == row({-1, 8}));
  }
  SUBCASE("and from the expression itself") {
    x = e;
    CHECK(values_of(e) == row({5, 32}));
  }
  SUBCASE("another shape detaches the tensor") {
    x = Tensor<float, 1>{7, 8, 9};
    CHECK(values_of(e) == row({2, 11}));
    CHECK(values_of(x) == row({7, 8, 9}));
  }
}

TEST_CASE("a tensor can be replaced by a part of itself") {
  Tensor<float, 1> x = counting_up({5});
  x = x(range(3, none));
  CHECK(values_of(x) == row({3, 4}));
}

TEST_CASE("an expression copies a small tensor, and a slice of one") {
  Shaped<float, 2> x = {2, 4};
  const auto slice = x(range(1, 2));
  const auto of_tensor = x + 1;
  const auto of_slice = slice + 1;
  x = 0;
  CHECK(values_of(slice) == row({0}));
  CHECK(values_of(of_tensor) == row({3, 5}));
  CHECK(values_of(of_slice) == row({5}));
}

TEST_CASE("a View borrows") {
  float memory[] = {2, 4};
  const auto e = View<float, 1>(memory, {2}) + 1;
  memory[0] = 6;
  CHECK(values_of(e) == row({7, 5}));
}

TEST_CASE("copying a tensor copies its values, and swapping two loses none") {
  Tensor<float, 1> a = {1, 2};
  Tensor<float, 1> b = a;
  b(0) = 9;
  CHECK(values_of(a) == row({1, 2}));
  const auto shares_a = a();
  const auto shares_b = b();
  std::swap(a, b);
  CHECK(values_of(a) == row({9, 2}));
  CHECK(values_of(b) == row({1, 2}));
}

TEST_CASE("threads share one buffer, and the last one frees it") {
  std::optional<Tensor<float, 1>> x = Tensor<float, 1>{2, 4};
  float results[2] = {};
  const auto work = [e = affine(*x)](float* result) {
    for (int repeat = 0; repeat < 2000; ++repeat) *result = eval(decltype(e)(e))(1);
  };
  std::thread first(work, results);
  std::thread second(work, results + 1);
  x.reset();
  first.join();
  second.join();
  CHECK(results[0] == 11);
  CHECK(results[1] == 11);
}

TEST_CASE("borrowed memory needs only its element's alignment") {
  alignas(64) float memory[11] = {-1, 0, 1, 2, 3, 4, 5, 6, 7, 8, -1};
  View<float, 1> view(memory + 1, {9});
  view += 1;
  CHECK(read(memory, {11}, {1}) == row({-1, 1, 2, 3, 4, 5, 6, 7, 8, 9, -1}));
}

TEST_CASE("no load or store passes either end of the elements") {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  auto* pages = static_cast<char*>(::mmap(nullptr, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(::mprotect(pages + page, page, PROT_READ | PROT_WRITE) == 0);
  for (Index length = 1; length <= longest_row; ++length) {
    for (float* first : {reinterpret_cast<float*>(pages + page), reinterpret_cast<float*>(pages + 2 * page) - length}) {
      View<float, 1> view(first, {length});
      for (Index at = 0; at < length; ++at) first[at] = static_cast<float>(at + 1);
      CHECK(sum(view).item() == length * (length + 1) / 2);
      view *= 2;
      CHECK(first[length - 1] == 2 * length);
      view(range(none, none, -2)) *= 2;
      CHECK(first[length - 1] == 4 * length);
    }
  }
  ::munmap(pages, 3 * page);
}
