#pragma once

#include <cstddef>

#include "weft/core/array.hpp"
#include "weft/kernels/map.hpp"

namespace weft::detail::inline WEFT_ISA {

/// A dense, padded copy of part of an input. In it every tap of a window is at a fixed offset, with no border to test.
template <class T>
class Slab {
 public:
  /// `conversion` makes a T of each element of the input.
  Slab(T* memory, const Dims& shape, T padding = 0, const Formula& conversion = identity_formula<T>)
      : array_(array_of(memory, shape)), conversion_(conversion), padding_(padding) {}

  /// Sets element `i` to `from[start + i * step]`, or to the padding where that lies outside.
  WEFT_NOINLINE void load(const Array& from, const Dims& start, const Dims& step) {
    Layout source = from.layout;
    Layout inside = array_.layout;
    for (std::size_t axis = 0; axis < inside.rank(); ++axis) {
      const auto first_from = [&](Index bound) {
        return lesser(array_.shape()[axis], ceil_div(greater(0, bound - start[axis]), step[axis]));
      };
      const Index first = first_from(0);
      inside.shape[axis] = source.shape[axis] = first_from(from.shape()[axis]) - first;
      inside.offset += first * inside.strides[axis];
      if (source.shape[axis] > 0) source.offset += (start[axis] + first * step[axis]) * source.strides[axis];
      if (source.shape[axis] > 1) source.strides[axis] *= step[axis];
    }
    // The padding from the last load is still there if the inside has not moved.
    if (!(inside == inside_) && inside.count() != array_.count()) fill<T>(array_, padding_);
    inside_ = inside;
    const Array part = from.with(source);
    map(array_.with(inside), {conversion_, {&part, 1}, dtype_v<T>});
  }

 private:
  Array array_;
  Layout inside_;
  Formula conversion_;
  T padding_;
};

/// A slab of this size stays in L2 beside a block of weights.
inline constexpr Index slab_bytes = 192 * 1024;

/// Entry `number` along the first axis.
inline Array entry_of(const Array& array, Index number) {
  const std::size_t rank = array.rank();
  return array.with(
      Layout::unchecked(array.shape().part(1, rank), array.strides().part(1, rank), number * array.strides()[0]));
}

/// `count` positions from `first` along `axis`.
inline Array narrow(const Array& array, std::size_t axis, Index first, Index count) {
  Layout layout = array.layout;
  layout.shape[axis] = count;
  layout.offset = first * layout.strides[axis];
  return array.with(layout);
}

}  // namespace weft::detail::inline WEFT_ISA
