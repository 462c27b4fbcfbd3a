// The core's arithmetic limit, measured by a loop of independent multiply-adds in registers.
#pragma once

#include "harness/job.hpp"

namespace bench {

Job make_peak_job();

// The float operations in one step of that job.
double peak_job_flops();

}  // namespace bench
