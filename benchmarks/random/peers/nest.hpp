// Eigen's Core and xtensor are fastest on contiguous rows, in loops written for the layouts at hand. A Nest is what the
// author of such loops would know: axes are merged and ordered beforehand, outside the timing.
#pragma once

#include <array>

#include "random/work.hpp"

namespace bench::random {

// Elements at any strides. An extent of 1 broadcasts.
struct Strided {
  std::byte* data;
  Shape shape;
  Shape strides;
};

inline Strided row_major(std::byte* data, const Shape& shape) { return {data, shape, row_major_strides(shape)}; }

// The result, and then the operands.
std::vector<Strided> arrays_of(const Work& work);

// Three loops over a result and up to three operands, which are its tracks 0 to 3.
struct Nest {
  // Axes go in the order in which track `leader` lies in memory.
  Nest(const std::vector<Strided>& arrays, std::size_t leader);

  Nest with_innermost(std::size_t axis) const;
  std::size_t longest_axis() const;
  Index length() const { return extents[2]; }
  Index step(std::size_t track) const { return steps[track][2]; }
  bool is_one_row() const { return extents[0] * extents[1] == 1; }

  template <class T>
  T* row(std::size_t track, Index i, Index j) const {
    return reinterpret_cast<T*>(data[track]) + i * steps[track][0] + j * steps[track][1];
  }

  // Calls `body(i, j)` for each row.
  template <class Body>
  [[gnu::always_inline]] void for_each_row(const Body& body) const {
    if (is_one_row()) return body(0, 0);
    const Index planes = extents[0], rows = extents[1];
    for (Index i = 0; i < planes; ++i) {
      for (Index j = 0; j < rows; ++j) body(i, j);
    }
  }

  std::array<Index, 3> extents = {1, 1, 1};
  std::array<std::array<Index, 3>, 4> steps = {};
  std::array<std::byte*, 4> data = {};
};

// One walk over a nest, `times` times.
struct Pass {
  void (*run)(const Nest& nest, std::int64_t times);
  Nest nest;
};

using Passes = std::vector<Pass>;

// Appends the idiom that is `first` and then `last`.
void offer(Candidates& candidates, const char* library, const std::string& idiom, Passes first,
           const Passes& last = {});

// A way to make operands contiguous along the result's rows first.
struct Staging {
  std::string name;
  Passes passes;
  std::vector<Strided> arrays;  // what is then read
};

// Eigen's ways to copy `from` to the row-major `to`. Their `arrays` are empty.
std::vector<Staging> eigen_copies(DType type, const Strided& to, const Strided& from);

// One with no passes if each operand's rows are contiguous or one value. A sole operand is copied into the result.
std::vector<Staging> stagings(Work& work);

}  // namespace bench::random
