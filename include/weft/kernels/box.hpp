#pragma once

#include <cstddef>
#include <span>

#include "weft/core/array.hpp"

// Three axes hold nearly every job once its axes are merged, and few enough numbers to plan it in registers.

namespace weft::detail::inline WEFT_ISA {

/// One number for each of three axes: extents, or steps that count elements.
struct Box {
  Index planes, rows, cols;

  WEFT_INLINE Index count() const { return planes * rows * cols; }
  /// A copy made in registers. g++ would load two numbers at once, and wait for the stores that have just written them.
  WEFT_INLINE Box loaded() const {
    Index first = planes, second = rows;
    asm("" : "+r"(first), "+r"(second));
    return {first, second, cols};
  }
  WEFT_INLINE friend bool operator==(const Box& a, const Box& b) {
    return a.planes == b.planes && a.rows == b.rows && a.cols == b.cols;
  }
};

/// A Shape or Dims of at most three axes, as the last axes of a box.
template <class Numbers>
WEFT_INLINE Box box_of(const Numbers& shape) {
  const std::size_t rank = shape.size();
  return {rank > 2 ? shape[rank - 3] : 1, rank > 1 ? shape[rank - 2] : 1, rank > 0 ? shape[rank - 1] : 1};
}

/// A dense array as the axes before `axes`, those in it and those after. It has no planes if others lie among `axes`.
template <class Numbers>
WEFT_INLINE Box box_around(const Numbers& shape, AxisSet axes) {
  Box box = {1, 1, 1};
  for (std::size_t axis = 0; axis != shape.size(); ++axis) {
    if (!holds(axes, axis)) {
      (box.rows == 1 ? box.planes : box.cols) *= shape[axis];
    } else if (box.cols == 1 || shape[axis] == 1) {
      box.rows *= shape[axis];
    } else {
      return {};
    }
  }
  return box.rows == 1 ? Box{1, 1, box.planes} : box;
}

/// Contiguous elements, with the rank in their type.
template <class T, std::size_t Rank>
struct DenseOperand {
  const T* elements;
  const Shape<Rank>& sizes;

  WEFT_INLINE const T* data() const { return elements; }
  WEFT_INLINE const Shape<Rank>& shape() const { return sizes; }
};

/// A strided or computed operand of a kernel is made dense on the stack if it is no larger than this.
inline constexpr std::size_t most_staged_bytes = 4096;

/// How one array is walked through a box. A step is 0 where the array is broadcast.
struct Walk {
  std::byte* data;
  Index size;  ///< of an element
  Box steps;

  WEFT_INLINE std::byte* at(Index plane, Index row, Index col) const {
    return data + (plane * steps.planes + row * steps.rows + col * steps.cols) * size;
  }
  WEFT_INLINE bool is_one_value() const { return (steps.planes | steps.rows | steps.cols) == 0; }
  /// Whether each row is contiguous or one value, which is what a formula reads.
  WEFT_INLINE bool has_plain_rows() const { return static_cast<std::size_t>(steps.cols) <= 1; }
  WEFT_INLINE bool has_dense_planes(const Box& sizes) const {
    return (steps.cols == 1 || sizes.cols == 1) && (steps.rows == sizes.cols || sizes.rows == 1);
  }
  WEFT_INLINE bool is_dense(const Box& sizes) const {
    return has_dense_planes(sizes) && (steps.planes == sizes.rows * sizes.cols || sizes.planes == 1);
  }
};

template <class Numbers>
WEFT_INLINE Walk walk_of(const void* data, Index size, const Numbers& shape, const Numbers& strides) {
  const std::size_t rank = shape.size();
  const auto step = [&](std::size_t skip) WEFT_INLINE_LAMBDA {
    return rank > skip && shape[rank - 1 - skip] != 1 ? strides[rank - 1 - skip] : 0;
  };
  return {static_cast<std::byte*>(const_cast<void*>(data)), size, {step(2), step(1), step(0)}};
}

/// Moves all that it can into the columns, and then into the rows.
WEFT_INLINE void merge_axes(Box& sizes, std::span<Walk> walks) {
  if (sizes.planes > 1) {
    bool merges = true;
    for (const Walk& walk : walks) merges &= walk.steps.planes == walk.steps.rows * sizes.rows;
    if (sizes.rows == 1) {
      for (Walk& walk : walks) walk.steps.rows = walk.steps.planes;
    }
    if (merges || sizes.rows == 1) sizes = {1, sizes.planes * sizes.rows, sizes.cols};
  }
  if (sizes.rows == 1) return;
  if (sizes.cols > 1) {
    for (const Walk& walk : walks) {
      if (walk.steps.rows != walk.steps.cols * sizes.cols) return;
    }
  }
  for (Walk& walk : walks) walk.steps = {0, walk.steps.planes, sizes.cols == 1 ? walk.steps.rows : walk.steps.cols};
  sizes = {1, sizes.planes, sizes.rows * sizes.cols};
}

}  // namespace weft::detail::inline WEFT_ISA
