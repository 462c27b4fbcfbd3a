#include <thread>
#include <utility>

#include "support/counting_operator.hpp"
#include "support/expect.hpp"

using namespace weft;
using namespace expect;

TEST_CASE("a kernel under a broadcast runs once") {
  const Tensor<float, 2> a = ones({8, 32});
  const Tensor<float, 2> b = ones({32, 32});
  const Tensor<float, 3> batch = ones({50, 8, 32});
  const auto product = matmul(counted(a), b);
  const auto total = sum(counted(a), 0);
  REQUIRE(work_in(product) > 0);
  CHECK(work_in(batch + product) == work_in(product));
  CHECK(work_in(batch + total) == work_in(total));
}

TEST_CASE("what is invariant under a broadcast is computed at its own shape") {
  const Tensor<float, 1> scale = ones({64});
  const Tensor<float, 2> x = ones({500, 64});
  CHECK(work_in(x + counted(exp(scale))) == work_in(counted(exp(scale))));
}

TEST_CASE("a kernel that occurs twice in a tree runs once") {
  const Tensor<float, 2> a = ones({32, 32});
  const auto product = [&] { return matmul(counted(a), a); };
  const long once = work_in(product());
  CHECK(work_in(product() + product()) == once);
  CHECK(work_in(product() + transpose(product())) == once);
  CHECK(work_in(product() + sum(product(), 0)) == once);
  CHECK(work_in(sum(counted(a), 0) + sum(counted(a), 0)) == work_in(sum(counted(a), 0)));
}

TEST_CASE("kernels that differ in address, layout, attribute or number stay apart") {
  const Tensor<float, 2> a = {{1, 2}, {3, 4}};
  const Tensor<float, 2> b = {{10, 20}, {30, 40}};
  CHECK(values_of(sum(a, 0) + sum(b, 0)) == row({44, 66}));
  CHECK(values_of(sum(a, 0) + sum(transpose(a), 0)) == row({7, 13}));
  CHECK(values_of(sum(a, 0) + sum(a(range(0, 1)), 0)) == row({5, 8}));
  CHECK(values_of(sum(a, 0) + sum(a, 1)) == row({7, 13}));
  CHECK(values_of(sum(a + 1, 0) + sum(a + 2, 0)) == row({14, 18}));
}

TEST_CASE("a constant is packed once for each layout, and its views share the packed forms") {
  // A matrix that fits L1 would be used where it lies.
  const Tensor<float, 2> x = small_integers({9, 200}, 1);
  const Tensor<float, 2> weights = small_integers({200, 200}, 2);
  const Constant<float, 2> w = constant(weights);
  const auto forms = [&] { return w.buffer().cache()->count(); };
  CHECK(forms() == 0);
  for (int repeat = 0; repeat < 2; ++repeat) {
    CHECK(values_of(matmul(x, w)) == product(values_of(x), values_of(weights)));
    CHECK(values_of(matmul(x, reshape(w, {200, 200}))) == product(values_of(x), values_of(weights)));
  }
  CHECK(forms() == 1);
  for (int repeat = 0; repeat < 2; ++repeat) {
    CHECK(values_of(matmul(x, transpose(w))) == product(values_of(x), values_of(transpose(weights))));
  }
  CHECK(forms() == 2);

  SUBCASE("the cache is bounded, and a slice that it has no room for is still right") {
    for (Index cols = 171; cols <= 200; ++cols) {
      const auto part = w(whole, range(-cols, none));
      REQUIRE(values_of(matmul(x, part)) == product(values_of(x), values_of(part)));
    }
    CHECK(forms() < 30);
  }
}

TEST_CASE("threads that meet at a new constant pack it once") {
  const Tensor<float, 2> x = small_integers({9, 200}, 1);
  const Constant<float, 2> w = constant(small_integers({200, 200}, 2));
  Tensor<float, 2> results[4];
  std::thread threads[4];
  for (int at = 0; at < 4; ++at) threads[at] = std::thread([&, at] { results[at] = matmul(x, w); });
  for (std::thread& thread : threads) thread.join();
  for (const auto& result : results) CHECK(values_of(result) == product(values_of(x), values_of(w)));
  CHECK(w.buffer().cache()->count() == 1);
}

TEST_CASE("constant copies unless it is given the only owner") {
  Tensor<float, 1> t = {1, 2};
  const float* const buffer = t.data();
  SUBCASE("a named tensor") {
    const auto frozen = constant(t);
    t = 0;
    CHECK(values_of(frozen) == row({1, 2}));
  }
  SUBCASE("a temporary slice") { CHECK(constant(t()).data() != buffer); }
  SUBCASE("an rvalue that a slice shares") {
    const auto slice = t();
    const auto frozen = constant(std::move(t));
    slice = 0;
    CHECK(values_of(frozen) == row({1, 2}));
  }
  SUBCASE("a uniquely owned rvalue, and then the constant itself") {
    Tensor<float, 1> unique = {1, 2};
    const float* const elements = unique.data();
    const auto frozen = constant(std::move(unique));
    CHECK(frozen.data() == elements);
    CHECK(constant(frozen).data() == elements);
    static_assert(std::same_as<decltype(frozen(newaxis)), Constant<float, 2>>);
    static_assert(std::same_as<decltype(frozen(0)), const float&>);
  }
}
