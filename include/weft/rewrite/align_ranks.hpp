#pragma once

#include <cstddef>

#include "weft/core/array.hpp"
#include "weft/rewrite/rules/permutations.hpp"

namespace weft::detail::inline WEFT_ISA {

/// The same elements with extents of 1 in front, up to `rank`. Axes of extent 1 get stride 0, as in a broadcast.
inline Array with_rank(const Array& array, std::size_t rank) {
  Array aligned = array;
  aligned.layout.shape = aligned.layout.strides = aligned_shape(array.shape(), rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    aligned.layout.strides[axis] = array.layout.broadcast_stride(axis, rank);
  }
  return aligned;
}

}  // namespace weft::detail::inline WEFT_ISA
