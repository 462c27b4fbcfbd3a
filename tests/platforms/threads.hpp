#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <latch>
#include <mutex>
#include <thread>
#include <vector>
#include <weft/weft.hpp>

namespace support {

inline constexpr int thread_total = 4;

/// Starts `check(number)` on several threads at one moment, and says whether it was true on all.
template <class Check>
bool true_on_all_threads(const Check& check) {
  std::latch start(thread_total);
  std::atomic<int> passed = 0;
  std::vector<std::thread> threads;
  threads.reserve(thread_total);
  for (int number = 0; number < thread_total; ++number) {
    threads.emplace_back([&, number] {
      start.arrive_and_wait();
      // Relaxed, so that the count orders nothing and can hide no race.
      if (check(number)) passed.fetch_add(1, std::memory_order_relaxed);
    });
  }
  for (std::thread& thread : threads) thread.join();
  return passed == thread_total;
}

/// A user's pool, installed while it lives. Its threads outlast the jobs, and it takes jobs from any thread.
class UserPool {
 public:
  UserPool() {
    current = this;
    for (int number = 0; number < thread_total; ++number) workers_.emplace_back([this] { work(); });
    weft::set_parallel_for([](int count, weft::Task task) { current->run(count, task); }, thread_total);
  }

  ~UserPool() {
    weft::set_parallel_for(nullptr, 0);
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
    }
    changed_.notify_all();
    for (std::thread& worker : workers_) worker.join();
  }

  int jobs() const { return jobs_; }

 private:
  struct Share {
    weft::Task task;
    int number;
    int* unfinished;
  };

  void run(int count, weft::Task task) {
    std::unique_lock lock(mutex_);
    ++jobs_;
    int unfinished = count;
    for (int number = 0; number < count; ++number) waiting_.push_back({task, number, &unfinished});
    changed_.notify_all();
    changed_.wait(lock, [&] { return unfinished == 0; });
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return closing_ || !waiting_.empty(); });
      if (closing_) return;
      const Share share = waiting_.front();
      waiting_.pop_front();
      lock.unlock();
      std::this_thread::yield();  // lets another worker take the next share, even on one core
      share.task(share.number);
      lock.lock();
      --*share.unfinished;
      changed_.notify_all();
    }
  }

  static inline UserPool* current = nullptr;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Share> waiting_;
  std::vector<std::thread> workers_;
  int jobs_ = 0;
  bool closing_ = false;
};

}  // namespace support
