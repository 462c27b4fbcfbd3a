#pragma once

#include <cstddef>
#include <utility>

#include "weft/core/array.hpp"
#include "weft/kernels/box.hpp"
#include "weft/kernels/reduction_plan.hpp"
#include "weft/kernels/source.hpp"

namespace weft::detail::inline WEFT_ISA {

/// The limits of a reduction that runs as one block, with its states on the stack.
inline constexpr Index most_reduced_at_once = 16384;
inline constexpr Index most_state_bytes = 4096;

/// Reduces the rows of a small box into dense results, since planning would take longer than that. The last axis that
/// is longer than 1 is contiguous. False if the box is too large, or of a shape that a plan would turn.
WEFT_INLINE bool reduce_box(std::byte* out, Index out_size, const Walk& in, const Box& box, const Reducer& reducer) {
  constexpr Index few = simd::lanes<float> / 2;
  alignas(cache_line) std::byte room[most_state_bytes];
  const bool direct = reducer.states_are_results;
  const Index count = box.count();
  if (count == 0 || count > most_reduced_at_once) return false;
  if (!direct && (box.cols == 1 ? box.planes : box.cols) * reducer.state_bytes > most_state_bytes) return false;
  if (box.cols == 1) {
    if (box.rows < few && box.rows > reducer.short_row && box.planes > 2 * few) return false;
    reducer.fold_each_row({in.data, in.steps.planes, 1}, box.planes, box.rows, 0, direct ? out : room);
    if (!direct) reducer.finish(out, 1, room, box.planes, box.rows);
    return true;
  }
  if (box.rows > 256 || (box.cols < few && box.planes > 4 * few)) return false;
  for (Index plane = 0; plane < box.planes; ++plane, out += box.cols * out_size) {
    reducer.fold_each_column({in.at(plane, 0, 0), in.steps.rows, 1}, box.rows, box.cols, 0, direct ? out : room);
    if (!direct) reducer.finish(out, 1, room, box.cols, box.rows);
  }
  return true;
}

WEFT_INLINE Walk dense_walk(const void* data, Index size, const Box& box) {
  return {static_cast<std::byte*>(const_cast<void*>(data)), size, {box.rows * box.cols, box.cols, 1}};
}

/// The same with the reducer's functions known, so that they are called directly.
template <class Kernel, class T, class Input>
WEFT_NOINLINE bool reduce_dense(T* out, const Input* in, const Box& box) {
  return reduce_box(reinterpret_cast<std::byte*>(out), sizeof(T), dense_walk(in, sizeof(Input), box), box,
                    Kernel::reducer);
}

/// The same for an array at any strides, such as a slice or a transpose, that makes such a box.
WEFT_INLINE bool reduce_array_at_once(const Array& out, const Array& in, AxisSet axes, const Reducer& reducer) {
  Box box = {1, 1, 1}, steps = {0, 1, 1};
  for (std::size_t axis = 0; axis < in.rank(); ++axis) {
    const Index extent = in.shape()[axis], stride = in.strides()[axis];
    if (extent == 1) continue;
    if (holds(axes, axis) && box.cols > 1) return false;
    Index Box::*group = holds(axes, axis) ? &Box::rows : box.rows == 1 ? &Box::planes : &Box::cols;
    if (box.*group > 1 && steps.*group != stride * extent) return false;
    box.*group *= extent;
    steps.*group = stride;
  }
  if (box.cols == 1 ? steps.rows != 1 || box.rows == 1 : steps.cols != 1 && box.planes == 1) {
    std::swap(box.planes, box.cols);
    std::swap(steps.planes, steps.cols);
  }
  return (box.cols == 1 ? steps.rows : steps.cols) == 1 &&
         reduce_box(out.data, out.element_size(), {in.data, in.element_size(), steps}, box, reducer);
}

/// The same for a formula that folds its rows as it computes them, and whose inputs are dense or one value.
WEFT_INLINE bool reduce_formula_at_once(const Array& out, const Box& box, const Source& source,
                                        const Reducer& reducer) {
  constexpr std::size_t most_inputs = 4;
  if (source.fold_each_row == nullptr || source.inputs.size() > most_inputs || box.cols != 1 ||
      box.rows < simd::lanes<float> || box.count() > most_reduced_at_once ||
      box.planes * reducer.state_bytes > most_state_bytes) {
    return false;
  }
  Stream streams[most_inputs];
  Stream* stream = streams;
  for (const Array& input : source.inputs) {
    const Index count = input.count();
    if (count != 1 && (count != box.count() || !input.layout.is_contiguous())) return false;
    *stream++ = {input.data, count == 1 ? 0 : box.rows * input.element_size(), count == 1};
  }
  alignas(cache_line) std::byte states[most_state_bytes];
  source.fold_each_row(source.formula.state, streams, states, reducer.state_bytes, box.planes, box.rows);
  reducer.finish(out.data, 1, states, box.planes, box.rows);
  return true;
}

WEFT_INLINE bool reduce_at_once(const Array& out, const Dims& shape, AxisSet axes, const Source& source,
                                const Reducer& reducer) {
  if (!out.layout.is_contiguous()) return false;
  if (source.formula.run != nullptr) return reduce_formula_at_once(out, box_around(shape, axes), source, reducer);
  return source.inputs[0].shape() == shape && reduce_array_at_once(out, source.inputs[0], axes, reducer);
}

/// Reduces `source`, of the non-empty `shape`, over `axes`. `out` may keep those axes with extent 1 or lack them.
WEFT_NOINLINE inline void reduce(const Array& out, const Dims& shape, AxisSet axes, const Source& source,
                                 const Reducer& reducer) {
  if (reduce_at_once(out, shape, axes, source, reducer)) return;
  Array kept = {out.data, out.type, {}, nullptr};
  for (std::size_t axis = 0, own = 0; axis < shape.size(); ++axis) {
    const bool present = !holds(axes, axis) || out.rank() == shape.size();
    kept.layout.shape.push_back(present ? out.shape()[own] : 1);
    kept.layout.strides.push_back(present ? out.strides()[own++] : 0);
  }
  Scratch scratch;
  ReductionPlan(scratch, kept, shape, source, reducer).run();
}

}  // namespace weft::detail::inline WEFT_ISA
