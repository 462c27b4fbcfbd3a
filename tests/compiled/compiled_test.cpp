// Built with no -march flag, and run as several processors. WEFT_EXPECTED_SET names the copy that must be chosen.

#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>
#include <utility>
#include <weft/graph.hpp>

#include "support/expect.hpp"

namespace {

using namespace expect;
using weft::DType;

TEST_CASE("expressions and graphs use the copy for this processor") {
  CHECK(std::string(weft::kernel_instruction_set()) == weft::Executor::instruction_set());
  if (const char* expected = std::getenv("WEFT_EXPECTED_SET")) {
    CHECK(std::string(weft::kernel_instruction_set()) == expected);
  }
}

TEST_CASE_TEMPLATE("a product takes this file's formula as its epilogue", T, float, double) {
  const auto a = small_integers<T>({37, 50}, 1);
  const auto b = weft::constant(small_integers<T>({50, 70}, 2));
  const Values plain = product(values_of(a), values_of(b));
  CHECK(values_of(weft::matmul(a, b)) == plain);
  CHECK(values_of(weft::abs(weft::matmul(a, b)) * 2) ==
        matrix(37, 70, [&](Index i, Index j) { return 2 * std::abs(plain.elements[i * 70 + j]); }));
}

TEST_CASE("the library's activations follow a product") {
  // A small product, and one in blocks.
  for (const Index depth : {5, 300}) {
    const auto a = weft::eval(small_integers<float>({37, depth}, 1) / 64);
    const auto b = weft::constant(small_integers<float>({depth, 70}, 2));
    const auto bias = small_integers<float>({70}, 3);
    const Values sums = values_of(weft::matmul(a, b) + bias);
    const auto gated = [&](double (*gate)(double)) {
      Values results = {sums.shape, {}, 1e-5};
      for (const long double x : sums.elements) results.elements.push_back(x * gate(static_cast<double>(x)));
      return results;
    };
    CHECK(values_of(weft::gelu(weft::matmul(a, b) + bias)) ==
          gated([](double x) { return std::erfc(-x / std::sqrt(2.0)) / 2; }));
    CHECK(values_of(weft::gelu(weft::matmul(a, b) + bias, {.tanh_approx = true})) ==
          gated([](double x) { return (1 + std::tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))) / 2; }));
    CHECK(values_of(weft::silu(weft::matmul(a, b) + bias)) == gated([](double x) { return 1 / (1 + std::exp(-x)); }));
  }
}

TEST_CASE("each entry of the table is the kernel of its name") {
  const auto image = counting_up({1, 1, 2, 3});
  const weft::PoolOptions window = {.window = 2, .stride = 1};
  CHECK(values_of(weft::max_pool(image, window)) == shaped({1, 1, 1, 2}, {4, 5}));
  CHECK(values_of(weft::sum_pool(image, window)) == shaped({1, 1, 1, 2}, {8, 12}));
  CHECK(values_of(weft::avg_pool(image, window)) == shaped({1, 1, 1, 2}, {2, 3}));
  CHECK(values_of(weft::conv(image, counting_up({1, 1, 2, 2}))) == shaped({1, 1, 1, 2}, {19, 25}));

  const weft::Tensor<float, 2> x = {{0, std::log(3.0F)}};
  CHECK(values_of(weft::softmax(x)) == shaped({1, 2}, {0.25, 0.75}, 1e-6));
  CHECK(values_of(weft::log_softmax(x)) == shaped({1, 2}, {std::log(0.25), std::log(0.75)}, 1e-6));
  CHECK(values_of(weft::layer_norm(x, {2}, {.eps = 0})) == shaped({1, 2}, {-1, 1}, 1e-6));
  const weft::Tensor<float, 2> query = {{1}};
  const weft::Tensor<float, 2> keys = {{0}, {std::log(3.0F)}};
  const weft::Tensor<float, 2> values = {{4}, {8}};
  CHECK(values_of(weft::attention(query, keys, values)) == shaped({1, 1}, {7}, 1e-5));
}

TEST_CASE("a graph runs its steps and its integer products") {
  weft::Graph graph;
  const auto left = small_integers<std::int8_t>({9, 70}, 3);
  const auto right = small_integers<std::int8_t>({70, 33}, 4);
  const weft::ValueId zero = graph.add_scalar(DType::int8, 0);
  const weft::ValueId sums = graph.add(
      "integer_matmul", {graph.add_input("x", {DType::int8, {9, 70}}), graph.add_constant(right), zero, zero});
  graph.add_output("y", graph.add("abs", {graph.add_cast(sums, DType::float32)}));
  const Values plain = product(values_of(left), values_of(right));
  CHECK(values_of(weft::Executor(graph)({{"x", left}})["y"].as<float, 2>()) ==
        matrix(9, 33, [&](Index i, Index j) { return std::abs(plain.elements[i * 33 + j]); }));
}

TEST_CASE("an error from inside a copy is a weft::Error") {
  weft::Graph graph;
  const weft::ValueId table = graph.add_constant(counting_up({3, 2}));
  graph.add_output("y", graph.add("embedding", {table, graph.add_input("x", {DType::int64, {1}})}));
  const weft::Tensor<std::int64_t, 1> outside = {17};
  CHECK_FAILS("17", weft::Executor(graph)({{"x", outside}}));
}

int pool_calls = 0;

TEST_CASE("the copies share this program's arena and threads") {
  const auto a = small_integers({128, 128}, 5);
  weft::Graph graph;
  const weft::ValueId x = graph.add_input("x", {DType::float32, {512, 512}});
  graph.add_output("y", graph.add("tanh", {x}));

  weft::release_scratch();
  const auto alone = weft::eval(weft::matmul(a, weft::transpose(a)));
  CHECK(weft::scratch_bytes() > 16'000);  // the right matrix, packed

  const auto count_calls = [](int count, weft::Task task) {
    ++pool_calls;
    for (int number = 0; number < count; ++number) task(number);
  };
  weft::set_parallel_for(count_calls, 2);
  const auto tall = small_integers({512, 128}, 5);
  const auto shared = weft::eval(weft::matmul(tall, weft::transpose(a)));
  CHECK(std::exchange(pool_calls, 0) > 0);
  weft::Executor{graph}({{"x", weft::Tensor<float, 2>(small_integers({512, 512}, 6))}});
  CHECK(pool_calls > 0);
  weft::set_parallel_for(nullptr, 0);
  CHECK(std::memcmp(alone.data(), shared.data(), alone.size() * sizeof(float)) == 0);
}

#ifdef _OPENMP
TEST_CASE("the copies use this program's OpenMP") {
  static int calls = 0;
  REQUIRE(weft::detail::threading.openmp == &weft::detail::program_openmp);
  weft::detail::OpenMp counting = weft::detail::program_openmp;
  counting.max_threads = [] { return 2; };
  counting.parallel_for = [](int count, weft::Task task) {
    ++calls;
    weft::detail::program_openmp.parallel_for(count, task);
  };
  weft::detail::threading.openmp = &counting;
  const auto a = small_integers({512, 128}, 1);
  const auto b = small_integers({128, 128}, 2);
  const Values result = values_of(weft::matmul(a, b));
  weft::detail::threading.openmp = &weft::detail::program_openmp;
  CHECK(calls > 0);
  CHECK(result == product(values_of(a), values_of(b)));
}
#endif

}  // namespace
