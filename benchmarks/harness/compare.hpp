#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/row.hpp"

namespace bench {

// Describes the first disagreement, if there is one. A NaN disagrees with everything.
std::optional<std::string> find_mismatch(const std::vector<double>& actual, const std::vector<double>& expected,
                                         Tolerance tolerance);

}  // namespace bench
