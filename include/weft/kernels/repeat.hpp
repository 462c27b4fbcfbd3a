#pragma once

#include <cstddef>

#include "weft/kernels/map.hpp"
#include "weft/kernels/slab.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Fills `out` with copies of `x`, which has the same rank and is not empty.
template <std::size_t Bytes>
void repeat_array(const Array& out, const Array& x) {
  // Each axis splits into one that counts the copies and one inside a copy, which makes this one broadcast.
  Layout to;
  Layout from;
  const auto append = [&](Index extent, Index to_stride, Index from_stride) {
    if (extent == 1) return;
    to.shape.push_back(extent);
    to.strides.push_back(to_stride);
    from.strides.push_back(from_stride);
  };
  std::size_t needed = 0;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    needed += (x.shape()[axis] > 1 ? 1 : 0) + (out.shape()[axis] > x.shape()[axis] ? 1 : 0);
  }
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    const Index extent = x.shape()[axis];
    const Index copies = out.shape()[axis] / extent;
    if (needed <= max_rank) {
      append(copies, extent * out.strides()[axis], 0);
      append(extent, out.strides()[axis], x.strides()[axis]);
    } else if (copies > 1) {
      for (Index number = 0; number < copies; ++number)
        repeat_array<Bytes>(narrow(out, axis, number * extent, extent), x);
      return;
    }
  }
  from.shape = to.shape;
  copy<simd::UnsignedOfSize<Bytes>>(out.with(to), x.with(from));
}

}  // namespace weft::detail::inline WEFT_ISA
