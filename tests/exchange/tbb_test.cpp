#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <stdexcept>
#include <thread>
#include <weft/io/tbb.hpp>

#include "support/expect.hpp"

namespace {

/// Runs `work` in an arena of four threads, however many cores there are, with weft's jobs split into `tasks`.
template <class Work>
void with_tbb(int tasks, const Work& work) {
  const tbb::global_control allow(tbb::global_control::max_allowed_parallelism, 4);
  tbb::task_arena arena(4);
  weft::use_tbb(tasks);
  arena.execute(work);
  weft::set_parallel_for(nullptr, 0);
}

/// Uses scratch memory, a reduction and the packed form of a constant.
weft::Tensor<float, 2> layer(const weft::Tensor<float, 2>& x, const weft::Constant<float, 2>& weights) {
  return weft::matmul(x - weft::sum(x, 0), weights);
}

/// Calls `body(number)` as a job of weft's, slowly enough for other threads to join in.
template <class Body>
void run_job(int count, Body body) {
  const auto call = [](void* context, int number) {
    std::this_thread::sleep_for(std::chrono::microseconds(300 * number));
    (*static_cast<Body*>(context))(number);
  };
  weft::tbb_parallel_for(count, {call, &body});
}

}  // namespace

TEST_CASE("oneTBB gives the bits of one thread, also inside the user's own tasks") {
  const auto x = weft::randn({1024, 256}, 1);
  const auto weights = weft::randn({256, 48}, 2);
  const auto alone = layer(x, weft::constant(weights));

  static std::atomic<int> jobs;
  with_tbb(3, [&] {
    const auto counting = [](int count, weft::Task task) {
      ++jobs;
      weft::tbb_parallel_for(count, task);
    };
    weft::set_parallel_for(counting, 3);
    CHECK(expect::same_bits(layer(x, weft::constant(weights)), alone));
  });
  CHECK(jobs > 0);

  with_tbb(7, [&] {
    CHECK(weft::thread_count() == 7);
    const auto not_yet_packed = weft::constant(weights);
    std::atomic<int> right = 0;
    tbb::parallel_for(0, 8, [&](int /*number*/) {
      right += expect::same_bits(layer(x, not_yet_packed), alone) ? 1 : 0;
      weft::release_scratch();  // which throws if an assignment is open on this thread
    });
    CHECK(right == 8);
  });
}

TEST_CASE("a thread that waits for a job starts none of the user's tasks") {
  static thread_local bool waiting = false;
  std::atomic<int> reentered = 0;
  with_tbb(4, [&] {
    // The user's tasks arrive while the job runs, in the queues of the threads that help with it.
    tbb::task_group users;
    for (int round = 0; round < 10; ++round) {
      std::atomic<bool> started = false;
      tbb::parallel_for(0, 2, [&](int role) {
        if (role == 0) {
          waiting = true;
          run_job(4, [&](int /*number*/) { started = true; });
          waiting = false;
        } else {
          for (int task = 0; task < 40; ++task) {
            users.run([&] { reentered += waiting ? 1 : 0; });
            std::this_thread::sleep_for(std::chrono::microseconds(20));
          }
        }
      });
      CHECK(started);
    }
    users.wait();
  });
  CHECK(reentered == 0);
}

TEST_CASE("a job runs to its end in a task that has been cancelled") {
  std::atomic<int> done = 0;
  with_tbb(4, [&] {
    tbb::task_group group;
    group.run_and_wait([&] {
      group.cancel();
      run_job(4, [&](int /*number*/) { ++done; });
    });
  });
  CHECK(done == 4);
}

TEST_CASE("every task of a job has the caller's rounding mode") {
  std::atomic<int> alike = 0;
  with_tbb(4, [&] {
    std::fesetround(FE_UPWARD);
    run_job(8, [&](int /*number*/) { alike += std::fegetround() == FE_UPWARD ? 1 : 0; });
    std::fesetround(FE_TONEAREST);
  });
  CHECK(alike == 8);
}

TEST_CASE("an exception in a job reaches the caller, through the user's own task") {
  with_tbb(4, [&] {
    const auto failing = [](int /*number*/) {
      weft::detail::parallel_for(4, 1e9, [](weft::Index begin, weft::Index /*end*/) {
        if (begin == 3) throw std::range_error("the last share");
      });
    };
    CHECK_THROWS_WITH_AS(tbb::parallel_for(0, 4, failing), "the last share", std::range_error);
    CHECK(weft::thread_count() == 4);
  });
}
