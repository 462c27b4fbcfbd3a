// What a random case says, independently of any library.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "harness/row.hpp"
#include "weft/core/dtype.hpp"

namespace bench::random {

using weft::DType;

// A view of a buffer of its own. An extent of 1 broadcasts.
struct Operand {
  Shape shape;
  Shape strides;
  Index offset = 0;    // of the first element in the buffer
  Index capacity = 0;  // of the buffer
  std::string layout;  // in a word
};

enum class Kind { formula, reduction, along_axis, matmul, window };

struct Case {
  std::string name;  // such as "17/add/float32/5x301,1x301:sliced"
  Kind kind = Kind::formula;
  std::string operation;
  DType type = DType::float32;
  DType result_type = DType::float32;
  std::vector<Operand> operands;
  Shape output;  // always row-major. A reduction keeps its axes.
  Shape axes;
  bool needs_positive_values = false;
  Window window;
  Tolerance tolerance;
};

// It depends on these two numbers alone.
Case draw_case(std::uint64_t seed, int number);

inline Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

}  // namespace bench::random
