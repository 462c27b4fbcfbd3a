#include "harness/compare.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

namespace bench {

std::optional<std::string> find_mismatch(const std::vector<double>& actual, const std::vector<double>& expected,
                                         Tolerance tolerance) {
  std::ostringstream message;
  message.precision(12);
  if (actual.size() != expected.size()) {
    message << actual.size() << " elements against " << expected.size();
    return message.str();
  }
  double largest = 0;
  for (const double value : expected) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  const double allowed = tolerance.absolute + tolerance.relative * largest;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i] || std::abs(actual[i] - expected[i]) <= allowed) continue;
    message << "element " << i << " is " << actual[i] << " against " << expected[i];
    return message.str();
  }
  return std::nullopt;
}

}  // namespace bench
