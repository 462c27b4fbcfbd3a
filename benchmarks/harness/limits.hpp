// The least time that the hardware allows a row, from loops that do nothing but its arithmetic or its traffic.
#pragma once

#include <string>
#include <vector>

#include "harness/job.hpp"
#include "harness/row.hpp"

namespace bench {

struct Limit {
  std::string kind;  // "arithmetic" or "memory". The fastest job of a kind counts, and then the slower kind.
  std::string name;
  Job job;
  double steps = 1;  // how many of the job's steps the row amounts to
};

std::vector<Limit> make_limits(const Row& row);

}  // namespace bench
