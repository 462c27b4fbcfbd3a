#pragma once

#include <doctest/doctest.h>

#include <cstring>
#include <thread>
#include <vector>

#include "weft/core/parallel.hpp"

namespace support {

/// Gives each of weft's tasks a thread of its own while it lives.
class ThreadPerTask {
 public:
  /// How many jobs weft has split, which shows whether a test was large enough.
  static inline int jobs = 0;

  explicit ThreadPerTask(int threads) { weft::set_parallel_for(run, threads); }
  ThreadPerTask(const ThreadPerTask&) = delete;
  ThreadPerTask& operator=(const ThreadPerTask&) = delete;
  ~ThreadPerTask() { weft::set_parallel_for(nullptr, 0); }

 private:
  static void run(int count, weft::Task task) {
    ++jobs;
    std::vector<std::thread> threads;
    threads.reserve(static_cast<std::size_t>(count));
    for (int number = 1; number < count; ++number) threads.emplace_back(task, number);
    task(0);
    for (std::thread& thread : threads) thread.join();
  }
};

/// Checks that the vector which `compute` returns has the same bits on 1, 2, 3 and 7 threads, and that it was split.
template <class Compute>
void check_same_bits_on_any_threads(const Compute& compute) {
  const auto on = [&](int threads) {
    const ThreadPerTask pool(threads);
    return compute();
  };
  const auto alone = on(1);
  const int jobs_before = ThreadPerTask::jobs;
  for (const int threads : {2, 3, 7}) {
    CAPTURE(threads);
    const auto shared = on(threads);
    const bool same_bits = std::memcmp(shared.data(), alone.data(), alone.size() * sizeof(alone[0])) == 0;
    CHECK(same_bits);
  }
  CHECK(ThreadPerTask::jobs > jobs_before);
}

}  // namespace support
