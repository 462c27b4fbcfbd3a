#include "harness/problem.hpp"

#include <cmath>
#include <random>
#include <utility>

namespace bench {

Problem make_problem(const Row& row) {
  Problem problem{.inputs = {}, .output = row.output, .window = row.window};
  std::mt19937 generator(1);
  for (const Input& input : row.inputs) {
    std::uniform_real_distribution<float> distribution(input.low, input.high);
    std::vector<float> values(static_cast<std::size_t>(element_count(input.shape)));
    for (float& value : values) value = input.whole ? std::floor(distribution(generator)) : distribution(generator);
    problem.inputs.push_back({input.shape, std::move(values)});
  }
  return problem;
}

}  // namespace bench
