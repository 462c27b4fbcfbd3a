#include "harness/timing.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <iterator>
#include <limits>
#include <string>

namespace bench {
namespace {

class FastestSample : public benchmark::BenchmarkReporter {
 public:
  explicit FastestSample(std::size_t jobs) : seconds_(jobs, std::numeric_limits<double>::infinity()) {}

  bool ReportContext(const Context&) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type != Run::RT_Iteration) continue;
      double& fastest = seconds_[std::stoul(run.run_name.function_name)];
      fastest = std::min(fastest, run.real_accumulated_time / static_cast<double>(run.iterations));
    }
  }

  const std::vector<double>& seconds() const { return seconds_; }

 private:
  std::vector<double> seconds_;
};

// Google Benchmark offers interleaving only as a flag, and keeps a pointer to the program's name.
void enable_interleaving() {
  static char program[] = "bench";
  static char flag[] = "--benchmark_enable_random_interleaving=true";
  char* arguments[] = {program, flag};
  int count = std::size(arguments);
  benchmark::Initialize(&count, arguments);
}

void sample(benchmark::State& state, const Job* job) {
  job->repeat(1);  // untimed: the previous job has evicted this one's data
  while (state.KeepRunningBatch(state.max_iterations)) job->repeat(state.max_iterations);
}

}  // namespace

std::vector<double> time_interleaved(const std::vector<Job>& jobs, Sampling sampling) {
  if (jobs.empty()) return {};
  enable_interleaving();
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    // NOLINTNEXTLINE(readability-redundant-string-cstr): releases before 1.8 take no std::string
    benchmark::RegisterBenchmark(std::to_string(i).c_str(), sample, &jobs[i])
        ->UseRealTime()
        ->MinTime(sampling.seconds)
        ->Repetitions(sampling.samples);
  }
  FastestSample reporter(jobs.size());
  benchmark::RunSpecifiedBenchmarks(&reporter, ".");
  benchmark::ClearRegisteredBenchmarks();
  return reporter.seconds();
}

}  // namespace bench
