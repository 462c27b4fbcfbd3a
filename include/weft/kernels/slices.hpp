#pragma once

#include <cstddef>

#include "weft/core/array.hpp"
#include "weft/core/parallel.hpp"
#include "weft/kernels/map.hpp"

// Brings any layout into the dense form for a kernel that turns each slice into one of the same length.

namespace weft::detail::inline WEFT_ISA {

/// In both functions `out` may be `in`.
template <class T>
struct SliceKernel {
  /// Each slice is a dense row.
  void (*rows)(T* out, const T* in, Index rows, Index length);
  /// Each slice is one of at most `most_columns` neighbouring columns.
  void (*columns)(T* out, const T* in, Index length, Index step, Index cols);
  Index most_columns;
  double cycles;  ///< roughly, for one vector
};

/// Along the middle axis of dense arrays of shape [outer, length, inner].
template <class T>
WEFT_NOINLINE void run_on_slices(const SliceKernel<T>& kernel, T* out, const T* in, Index outer, Index length,
                                 Index inner) {
  const double cycles = static_cast<double>(outer * length * inner) * kernel.cycles / simd::lanes<T>;
  const Index blocks = inner <= kernel.most_columns ? 1 : ceil_div(inner, kernel.most_columns);
  parallel_for(outer * blocks, cycles, [=](Index begin, Index end) {
    if (inner == 1) return kernel.rows(out + begin * length, in + begin * length, end - begin, length);
    for (Index block = begin; block < end; ++block) {
      Index plane = block;
      const Index col = take_digit(plane, blocks) * kernel.most_columns;
      const Index offset = plane * length * inner + col;
      kernel.columns(out + offset, in + offset, length, inner, lesser(kernel.most_columns, inner - col));
    }
  });
}

/// Along the rows of a dense box, as it lies. False if that would leave many vectors mostly idle.
template <class T>
WEFT_NOINLINE bool map_box_slices(T* out, const T* in, const Box& box, const SliceKernel<T>& kernel) {
  constexpr Index few = simd::lanes<T> / 2;
  const Index along_vectors = box.cols == 1 ? box.rows : box.cols;
  // A step of a light kernel down narrow columns costs less than copying that row there and back.
  const bool stays = along_vectors >= few || box.count() <= few * along_vectors || (box.cols > 1 && kernel.cycles <= 8);
  if (box.count() == 0 || !stays) return false;
  if (box.cols == 1 && box.count() <= block_elements / 8) {  // too little for a second thread
    kernel.rows(out, in, box.planes, box.rows);
  } else {
    run_on_slices(kernel, out, in, box.planes, box.rows, box.cols);
  }
  return true;
}

/// By way of a dense copy, if no order of the axes makes one needless. The copies take the time, not this code.
template <class T>
[[gnu::cold]] WEFT_NOINLINE void map_reordered_slices(const Array& out, const Array& in, AxisSet axes,
                                                      const SliceKernel<T>& kernel) {
  constexpr Index few = simd::lanes<T> / 2;
  // In memory order, the kept axes before the first reduced one, the reduced axes, and the remaining kept axes.
  Dims groups[3];
  Index sizes[3] = {1, 1, 1};
  for (const Index axis : memory_order(in.layout)) {
    const auto number = static_cast<std::size_t>(axis);
    const int group = holds(axes, number) ? 1 : (sizes[1] > 1 ? 2 : 0);
    groups[group].push_back(axis);
    sizes[group] *= in.shape()[number];
  }
  // Whichever of the last two groups runs along the vectors must be long enough to fill them.
  const bool as_rows = sizes[2] < few && sizes[1] >= few;
  const bool as_columns = sizes[2] < few && !as_rows;
  Dims order;
  for (const int group : {as_columns ? 1 : 0, as_rows ? 2 : (as_columns ? 0 : 1), as_rows ? 1 : 2}) {
    for (const Index axis : groups[group]) order.push_back(axis);
  }
  const Index outer = as_columns ? 1 : sizes[0] * (as_rows ? sizes[2] : 1);

  Scratch scratch;
  const Array values = dense_in_order<T>(scratch, in, order);
  const bool direct = out.permute(order).layout.is_contiguous();
  const bool copied = values.data != in.data;
  const Array result = direct ? out : (copied ? values : temporary(scratch, in.type, in.shape(), order));
  run_on_slices(kernel, result.as<T>(), values.as<const T>(), outer, sizes[1], in.count() / outer / sizes[1]);
  if (!direct) copy<T>(out, result);
}

/// A slice spans all of `axes`. `out` may be the same elements as `in`.
template <class T>
WEFT_NOINLINE void map_slices(const Array& out, const Array& in, AxisSet axes, const SliceKernel<T>& kernel) {
  if (in.count() == 0) return;
  if (in.layout.is_contiguous() && out.layout.is_contiguous() &&
      map_box_slices(out.as<T>(), in.as<const T>(), box_around(in.shape(), axes), kernel)) {
    return;
  }
  map_reordered_slices(out, in, axes, kernel);
}

}  // namespace weft::detail::inline WEFT_ISA
