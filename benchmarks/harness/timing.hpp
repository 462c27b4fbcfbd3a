#pragma once

#include <vector>

#include "harness/job.hpp"

namespace bench {

struct Sampling {
  int samples = 8;
  double seconds = 0.008;  // the least that one sample lasts
};

// Times the jobs in short interleaved samples, so that a slow spell of the machine hits them all,
// and returns the fastest sample of each in seconds a step.
std::vector<double> time_interleaved(const std::vector<Job>& jobs, Sampling sampling);

}  // namespace bench
