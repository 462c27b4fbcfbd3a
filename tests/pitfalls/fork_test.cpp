#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <weft/weft.hpp>

namespace {

bool squares_ones() {
  const weft::Tensor<float, 2> a = weft::ones({256, 256});
  const weft::Tensor<float, 2> square = weft::matmul(a, a);
  return std::all_of(square.begin(), square.end(), [](float value) { return value == 256; });
}

bool child_squares_ones() {
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(60);  // turns a hang into a failure
    ::_exit(weft::thread_count() == 1 && squares_ones() ? 0 : 1);
  }
  int status = -1;
  return child > 0 && ::waitpid(child, &status, 0) == child && status == 0;
}

/// A pool of one lasting worker. A forked child lacks that thread, and would wait for it for ever.
class LastingPool {
 public:
  static inline int jobs = 0;

  LastingPool() { weft::set_parallel_for(run, 2); }
  ~LastingPool() {
    weft::set_parallel_for(nullptr, 0);
    tell(State::closed);
    worker_.join();
  }

 private:
  enum class State { idle, busy, closed };
  static inline std::atomic<State> state_ = State::idle;
  static inline weft::Task task_;

  static void tell(State state) {
    state_ = state;
    state_.notify_all();
  }

  static void run(int /*two*/, weft::Task task) {
    ++jobs;
    task_ = task;
    tell(State::busy);
    task(0);
    state_.wait(State::busy);
  }

  std::thread worker_{[] {
    for (state_.wait(State::idle); state_ == State::busy; state_.wait(State::idle)) {
      task_(1);
      tell(State::idle);
    }
  }};
};

}  // namespace

#ifdef _OPENMP
TEST_CASE("a child that is forked after OpenMP's threads have worked does not wait for them") {
  omp_set_num_threads(2);
  REQUIRE(squares_ones());
  CHECK(child_squares_ones());
  CHECK(weft::thread_count() == 2);
}
#endif

TEST_CASE("a child does not wait for the user's pool, and the parent goes on using it") {
  const LastingPool pool;
  REQUIRE(squares_ones());
  const int jobs = LastingPool::jobs;
  REQUIRE(jobs > 0);
  CHECK(child_squares_ones());
  CHECK(squares_ones());
  CHECK(LastingPool::jobs == 2 * jobs);
}
