// A row together with its data, which every library copies into its own memory.
#pragma once

#include <vector>

#include "harness/row.hpp"

namespace bench {

struct Array {
  Shape shape;
  std::vector<float> values;  // row-major
};

struct Problem {
  std::vector<Array> inputs;
  Shape output;
  Window window;
};

// The same row always gives the same values.
Problem make_problem(const Row& row);

}  // namespace bench
