#pragma once

#include <atomic>
#include <exception>

#ifdef _OPENMP
#include <omp.h>
#endif
#if __has_include(<pthread.h>) && !defined(_WIN32)
#include <pthread.h>
#define WEFT_HAS_FORK
#endif

#include "weft/core/dims.hpp"
#include "weft/core/error.hpp"

namespace weft {

/// A reference to one job's work: call it with each task number once, on any threads. It does not throw.
struct Task {
  void (*function)(void* context, int number);
  void* context;

  WEFT_INLINE void operator()(int number) const { function(context, number); }
};

/// Runs `task(0)` to `task(count - 1)` and returns when all have finished.
using ParallelFor = void (*)(int count, Task task);

namespace detail {

/// How weft::compiled, which is built without OpenMP, reaches that of a program that has it.
struct OpenMp {
  ParallelFor parallel_for;
  int (*max_threads)();
  int (*in_parallel)();
};

struct Threading {
  ParallelFor parallel_for;
  int threads;
  bool forked;
  const OpenMp* openmp;
};

inline constinit Threading threading = {};
inline constinit thread_local bool inside_task = false;

#if defined(_OPENMP) && defined(WEFT_COMPILED)
WEFT_TAGGED inline void openmp_parallel_for(int count, Task task) {
#pragma omp parallel for num_threads(count) schedule(static, 1)
  for (int number = 0; number < count; ++number) task(number);
}
inline constexpr OpenMp program_openmp = {openmp_parallel_for, omp_get_max_threads, omp_in_parallel};
inline const OpenMp* const lent_openmp = threading.openmp = &program_openmp;
#endif

// A copy of the kernels in weft::compiled, which defines WEFT_ENTRY, may run nothing when the program starts.
#if defined(WEFT_HAS_FORK) && !defined(WEFT_ENTRY)
// A forked child has none of the pool's threads and would wait for them for ever.
WEFT_TAGGED inline void note_fork() { threading.forked = true; }
inline const int fork_handler = ::pthread_atfork(nullptr, nullptr, note_fork);
#endif

}  // namespace detail

inline namespace WEFT_ISA {

/// Makes weft use your pool, with at most `threads` tasks a job, in place of OpenMP. A null function undoes it.
/// Call it while no assignment is running.
inline void set_parallel_for(ParallelFor function, int threads) {
  if (function != nullptr && threads < 1) detail::fail("set_parallel_for", "needs at least 1 thread, not ", threads);
  detail::threading.parallel_for = function;
  detail::threading.threads = threads;
}

/// The number of threads that a large job would use if it started here.
inline int thread_count() {
  if (detail::inside_task || detail::threading.forked) return 1;
#ifdef _OPENMP
  if (omp_in_parallel() != 0) return 1;
  if (detail::threading.parallel_for == nullptr) return omp_get_max_threads();
#elif defined(WEFT_COMPILED)
  if (const detail::OpenMp* openmp = detail::threading.openmp) {
    if (openmp->in_parallel() != 0) return 1;
    if (detail::threading.parallel_for == nullptr) return openmp->max_threads();
  }
#endif
  return detail::threading.parallel_for == nullptr ? 1 : detail::threading.threads;
}

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

/// Keeps all work on this thread while it lives.
class SingleThreaded {
 public:
  SingleThreaded() : was_inside_(std::exchange(inside_task, true)) {}
  SingleThreaded(const SingleThreaded&) = delete;
  SingleThreaded& operator=(const SingleThreaded&) = delete;
  ~SingleThreaded() { inside_task = was_inside_; }

 private:
  bool was_inside_;
};

/// Waking a thread and moving data to its core cost a few microseconds, so each must get several times that much work.
inline constexpr double cycles_worth_a_thread = 40'000;

/// The number of threads for a job that takes about `cycles` on one.
WEFT_INLINE int threads_for(double cycles) {
  if (cycles < 2 * cycles_worth_a_thread) return 1;
  const double useful = cycles / cycles_worth_a_thread;
  const int available = thread_count();
  return useful < available ? static_cast<int>(useful) : available;
}

/// Splits [0, count) evenly over `threads` tasks, and rethrows the first exception that one of them threw.
WEFT_NOINLINE inline void run_on_threads(Index count, int threads, void (*run)(const void*, Index, Index),
                                         const void* body) {
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  auto share = [&](int number) {
    const SingleThreaded alone;
#ifdef __cpp_exceptions
    try {
#endif
      run(body, count * number / threads, count * (number + 1) / threads);
#ifdef __cpp_exceptions
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
#endif
  };
  ParallelFor pool = threading.parallel_for;
#if !defined(_OPENMP) && defined(WEFT_COMPILED)
  if (pool == nullptr && threading.openmp != nullptr) pool = threading.openmp->parallel_for;
#endif
  if (pool != nullptr) {
    const auto call = [](void* context, int number) { (*static_cast<decltype(share)*>(context))(number); };
    pool(threads, {call, &share});
  } else {
#ifdef _OPENMP
#pragma omp parallel for num_threads(threads) schedule(static, 1)
#endif
    for (int number = 0; number < threads; ++number) share(number);
  }
  if (failed) std::rethrow_exception(failure);
}

/// Calls `body(begin, end)` on ranges that cover [0, count). No result may depend on where they are cut.
template <class Body>
void parallel_for(Index count, double cycles, const Body& body) {
  const auto threads = static_cast<int>(lesser(threads_for(cycles), count));
  if (threads <= 1) return body(Index{0}, count);
  const auto run = [](const void* context, Index begin, Index end) {
    (*static_cast<const Body*>(context))(begin, end);
  };
  run_on_threads(count, threads, run, &body);
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft
