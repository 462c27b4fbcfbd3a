#include "harness/cold.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>

namespace bench {
namespace {

double peak_mib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  return static_cast<double>(usage.ru_maxrss) / (1 << 20);
#else
  return static_cast<double>(usage.ru_maxrss) / (1 << 10);
#endif
}

[[noreturn]] void step_and_report(const Job& job, int pipe) {
  try {
    const double before = peak_mib();
    const auto start = std::chrono::steady_clock::now();
    job.repeat(1);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    const ColdStep step{elapsed.count(), peak_mib() - before};
    _exit(write(pipe, &step, sizeof step) == sizeof step ? 0 : 1);
  } catch (...) {
    _exit(1);  // the parent meets the same error when it checks the result
  }
}

}  // namespace

std::optional<ColdStep> step_in_new_process(const Job& job) {
  int ends[2];
  if (pipe(ends) != 0) return std::nullopt;
  const pid_t child = fork();
  if (child == 0) step_and_report(job, ends[1]);
  close(ends[1]);
  ColdStep step{};
  const bool reported = read(ends[0], &step, sizeof step) == sizeof step;
  close(ends[0]);
  if (child > 0) waitpid(child, nullptr, 0);
  return reported ? std::optional(step) : std::nullopt;
}

}  // namespace bench
