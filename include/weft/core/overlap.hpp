#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/core/array.hpp"

namespace weft::detail::inline WEFT_ISA {

/// The addresses from an array's lowest byte to just past its highest.
struct AddressRange {
  Index begin, end;

  WEFT_INLINE AddressRange(Index first, Index last) : begin(first), end(last) {}
  /// Of contiguous elements.
  template <class T>
  WEFT_INLINE AddressRange(const T* first, Index count)
      : begin(static_cast<Index>(reinterpret_cast<std::uintptr_t>(first))), end(begin + count * Index{sizeof(T)}) {}
  WEFT_INLINE explicit AddressRange(const Array& array) {
    Index below = 0;
    Index above = 1;
    bool empty = false;
    for (std::size_t axis = 0; axis < array.rank(); ++axis) {
      const Index reach = array.strides()[axis] * (array.shape()[axis] - 1);
      below += lesser(reach, 0);
      above += greater(reach, 0);
      empty |= array.shape()[axis] == 0;
    }
    const auto first = static_cast<Index>(reinterpret_cast<std::uintptr_t>(array.data));
    begin = empty ? 0 : first + below * array.element_size();
    end = empty ? 0 : first + above * array.element_size();
  }

  WEFT_INLINE bool meets(const AddressRange& other) const { return begin < other.end && other.begin < end; }
};

/// The bytes of `array` that remain distinct when addresses are taken modulo `period`, as one run from its lowest.
WEFT_NOINLINE inline Index width_modulo(const Array& array, Index period) {
  Index width = array.element_size();
  for (std::size_t axis = 0; axis < array.rank(); ++axis) {
    const Index step = magnitude(array.strides()[axis]) * array.element_size();
    if (step % period != 0) width += step * (array.shape()[axis] - 1);
  }
  return width;
}

/// For arrays whose ranges meet, and start `distance` bytes apart.
[[gnu::cold]] WEFT_NOINLINE inline bool may_collide(const Array& a, const Array& b, Index distance) {
  for (const Index stride : a.strides()) {
    const Index period = magnitude(stride) * a.element_size();
    if (period == 0) continue;
    const Index gap = (distance % period + period) % period;
    if (gap >= width_modulo(a, period) && gap + width_modulo(b, period) <= period) return false;
  }
  return true;
}

/// False only if the two have no byte in common. It sees that blocks of columns and interleaved slices are apart.
WEFT_NOINLINE inline bool may_overlap(const Array& a, const Array& b) {
  const AddressRange a_range(a);
  const AddressRange b_range(b);
  return a_range.meets(b_range) && (a.data == b.data || may_collide(a, b, b_range.begin - a_range.begin));
}

/// Whether each element of `out` is the very element of `input` that is broadcast to it.
WEFT_NOINLINE inline bool same_elements(const Array& out, const Array& input) {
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
