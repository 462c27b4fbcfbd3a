#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/core/array.hpp"

namespace weft::detail::inline WEFT_ISA {

inline Index lowest_address(const Array& array) {
  return static_cast<Index>(reinterpret_cast<std::uintptr_t>(array.data)) +
         array.layout.lowest() * array.element_size();
}

/// The bytes of `array` that remain distinct when addresses are taken modulo `period`, as one run from its lowest.
inline Index width_modulo(const Array& array, Index period) {
  Index width = array.element_size();
  for (std::size_t axis = 0; axis < array.rank(); ++axis) {
    const Index step = magnitude(array.strides()[axis]) * array.element_size();
    if (step % period != 0) width += step * (array.shape()[axis] - 1);
  }
  return width;
}

/// False only if the two have no byte in common. It sees that blocks of columns and interleaved slices are apart.
inline bool may_overlap(const Array& a, const Array& b) {
  const Index a_bytes = a.layout.span() * a.element_size();
  const Index b_bytes = b.layout.span() * b.element_size();
  if (a_bytes == 0 || b_bytes == 0) return false;
  const Index distance = lowest_address(b) - lowest_address(a);
  if (distance >= a_bytes || -distance >= b_bytes) return false;
  for (const Index stride : a.strides()) {
    const Index period = magnitude(stride) * a.element_size();
    if (period == 0) continue;
    const Index gap = (distance % period + period) % period;
    if (gap >= width_modulo(a, period) && gap + width_modulo(b, period) <= period) return false;
  }
  return true;
}

/// Whether each element of `out` is the very element of `input` that is broadcast to it.
inline bool same_elements(const Array& out, const Array& input) {
  bool same = out.data == input.data && out.element_size() == input.element_size();
  for (std::size_t axis = 0; same && axis < out.rank(); ++axis) {
    same = out.layout.broadcast_stride(axis, out.rank()) == input.layout.broadcast_stride(axis, out.rank());
  }
  return same;
}

/// Whether two indices certainly reach one element: by a stride of 0, or by there being more indices than positions.
inline bool repeats_elements(const Layout& layout) {
  bool repeats = layout.count() > layout.span();
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    repeats |= layout.shape[axis] > 1 && layout.strides[axis] == 0;
  }
  return repeats && layout.count() > 0;
}

}  // namespace weft::detail::inline WEFT_ISA
