#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "support/expect.hpp"

using namespace weft;
using namespace expect;

namespace {

std::atomic<int> jobs = 0;

void on_new_threads(int count, Task task) {
  ++jobs;
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int number = 0; number < count; ++number) threads.emplace_back(task, number);
  for (std::thread& thread : threads) thread.join();
}

class InstalledPool {
 public:
  explicit InstalledPool(int threads, ParallelFor pool = on_new_threads) {
    jobs = 0;
    set_parallel_for(pool, threads);
  }
  ~InstalledPool() { set_parallel_for(nullptr, 0); }
};

template <class Compute>
void check_repeatable(const char* what, const Compute& compute) {
  INFO(what);
  const auto on_threads = [&](int threads) {
    const InstalledPool pool(threads);
    auto result = compute();
    CHECK((jobs > 0) == (threads > 1));
    return result;
  };
  const auto expected = on_threads(1);
  for (const int threads : {2, 3, 7}) CHECK(same_bits(on_threads(threads), expected));
}

/// A formula that is worth threads even on a few elements.
struct CostlyNegate : detail::Elementwise {
  static constexpr std::string_view name = "costly_negate";
  static constexpr int cost = 4000;
  auto operator()(auto x) const { return -x; }
  bool operator==(const CostlyNegate&) const = default;
};

bool squares_ones() {
  const Tensor<float, 2> a = ones({256, 256});
  const Tensor<float, 2> square = matmul(a, a);
  return std::all_of(square.begin(), square.end(), [](float value) { return value == 256; });
}

}  // namespace

TEST_CASE("results have the same bits on any number of threads") {
  const Tensor<float, 2> x = randn({1201, 1003}, 1);
  check_repeatable("randn", [] { return randn({20'001}, 1); });
  check_repeatable("elementwise", [&] { return eval(x * x(0) + 1); });
  check_repeatable("sum of all", [&] { return eval(sum(x)); });
  check_repeatable("sum of columns", [&] { return eval(sum(x, 0)); });
  check_repeatable("sum of rows", [&] { return eval(sum(x, 1)); });
  check_repeatable("sum of 17 columns", [&] { return eval(sum(reshape(x, {-1, 17}), 0)); });
  check_repeatable("matrix product", [&] { return eval(matmul(x(range(0, 131)), x(range(0, 1003), range(0, 75)))); });
  check_repeatable("matrix by vector", [&] { return eval(matmul(x, transpose(x(range(0, 1))))); });
  check_repeatable("vector by matrix", [&] { return eval(matmul(transpose(x)(range(0, 1)), x)); });
}

TEST_CASE("a small job stays on the calling thread") {
  const InstalledPool pool(4);
  const Tensor<float, 2> a = ones({16, 16});
  CHECK(sum(matmul(a, a)).item() == 16 * 16 * 16);
  CHECK(jobs == 0);
}

TEST_CASE("a call from inside a task stays on its thread") {
  const InstalledPool pool(2);
  std::atomic<int> right = 0;
  detail::parallel_for(2, 1e9, [&](Index /*begin*/, Index /*end*/) { right += thread_count() == 1 && squares_ones(); });
  CHECK(right == 2);
  CHECK(jobs == 1);
  CHECK(thread_count() == 2);
}

#ifdef _OPENMP
TEST_CASE("a call from inside an OpenMP region stays on its thread") {
  const InstalledPool pool(2);
  std::atomic<int> wrong = 0;
#pragma omp parallel num_threads(2)
  wrong += omp_in_parallel() != 0 && !(squares_ones() && jobs == 0);
  CHECK(wrong == 0);
}
#endif

TEST_CASE("an exception in a task reaches the caller") {
  const InstalledPool pool(3);
  CHECK_FAILS("from a task", detail::parallel_for(3, 1e9, [](Index begin, Index /*end*/) {
                if (begin == 1) throw Error("from a task");
              }));
}

TEST_CASE("a pool needs a thread") { CHECK_FAILS("at least 1 thread", set_parallel_for(on_new_threads, 0)); }

TEST_CASE("a small sum of a costly formula has the same bits on any number of threads") {
  const Tensor<float, 2> x = randn({8, 128}, 1);
  const auto on_threads = [&](int threads) {
    const InstalledPool pool(threads);
    return eval(sum(detail::make_node(CostlyNegate{}, x), 1));
  };
  CHECK(same_bits(on_threads(1), on_threads(2)));
}
