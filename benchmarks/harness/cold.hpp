// The first step of a job, before the allocator or any library has warmed up.
#pragma once

#include <optional>

#include "harness/job.hpp"

namespace bench {

struct ColdStep {
  double seconds;
  double added_mib;  // how far it raised the peak of resident memory, mapped files included
};

// Runs one step in a forked child. Empty if that failed.
std::optional<ColdStep> step_in_new_process(const Job& job);

}  // namespace bench
