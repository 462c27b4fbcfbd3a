// What a row of the benchmark table says, independently of any library.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace bench {

using Index = std::ptrdiff_t;
using Shape = std::vector<Index>;

inline Index element_count(const Shape& shape) {
  Index count = 1;
  for (const Index extent : shape) count *= extent;
  return count;
}

// Such as "3x224x224".
inline std::string to_string(const Shape& shape) {
  std::string text;
  for (const Index extent : shape) text.append(text.empty() ? "" : "x") += std::to_string(extent);
  return text;
}

// An operand, filled with seeded values that are uniform in [low, high).
struct Input {
  Shape shape{};
  float low = -1;
  float high = 1;
  bool whole = false;  // rounded down, so that every library reads the same integers
};

// A square window of a convolution or a pooling.
struct Window {
  int size = 1;
  int stride = 1;
  int padding = 0;
  int groups = 1;
};

// No element may be further from the peer's than absolute + relative * the peer's largest finite value.
struct Tolerance {
  double relative = 2e-5;
  double absolute = 0;
};

constexpr Tolerance exact{.relative = 0};

struct Row {
  std::string name{};
  std::string operation{};  // the key under which each library registers its idioms
  std::vector<Input> inputs{};
  Shape output{};
  Window window{};
  Tolerance tolerance{};
  double flops = 0;       // the fewest that any known method needs; 0 where arithmetic is not the limit
  double peak_scale = 1;  // the element type's peak over float's
  int input_bytes = 4;    // of one element
  int output_bytes = 4;
  double target = 0;         // the fastest peer's time over weft's; rows without one are the extras
  double second_target = 0;  // against weft's built-in call for a formula, and the fastest other peer for a model
  bool cold = false;         // one step in a new process, with the memory that it takes
  bool in_operator_table = false;
};

// Named after the operation and its first operand's shape.
inline Row row(double target, const std::string& operation, const std::vector<Input>& inputs, const Shape& output,
               Tolerance tolerance = {}) {
  return {.name = operation + "/" + to_string(inputs[0].shape),
          .operation = operation,
          .inputs = inputs,
          .output = output,
          .tolerance = tolerance,
          .target = target};
}

// Rows that the executable bench_NAME runs.
struct Family {
  std::string name;
  std::vector<Row> rows;
};

std::vector<Family> operator_families();

// The main table and the extras, then operator_families(). A name may occur in both parts.
std::vector<Family> families();

}  // namespace bench
