#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/core/parallel.hpp"
#include "weft/kernels/runs.hpp"
#include "weft/kernels/window.hpp"

namespace weft {

/// What lies outside: one value, the mirror image without the border element itself, or that element.
enum class PadMode : std::uint8_t { constant, reflect, edge };

namespace detail::inline WEFT_ISA {

/// The position inside an axis that `position` reads, or -1 for the constant.
WEFT_INLINE Index padded_source(PadMode mode, Index position, Index extent) {
  if (position >= 0 && position < extent) return position;
  if (mode == PadMode::constant) return -1;
  if (mode == PadMode::edge || extent == 1) return position < 0 ? 0 : extent - 1;
  const Index period = 2 * (extent - 1);
  const Index phase = magnitude(position) < period ? magnitude(position) : magnitude(position) % period;
  return phase < extent ? phase : period - phase;
}

/// Writes each line, which is the axes from `along` on, once and from left to right. No later axis is padded.
template <class U>
void pad_lines(const Array& out, const Array& x, std::size_t along, const Dims& before, PadMode mode, U value) {
  const Dims outer = out.shape().part(0, along);
  const Index unit = out.shape().part(along + 1, out.rank()).product();
  const Index extent = x.shape()[along];
  const Index length = out.shape()[along];
  const Index shift = before[along];
  const Index first = lesser(greater(shift, 0), length);
  const Index last = greater(first, lesser(shift + extent, length));
  const auto border = [=](U* to, const U* from, Index begin, Index end) WEFT_INLINE_LAMBDA {
    if (mode == PadMode::constant) return fill_run(to + begin * unit, value, (end - begin) * unit);
    for (Index place = begin; place < end; ++place) {
      const Index source = padded_source(mode, place - shift, extent);
      if (unit == 1) {
        __builtin_memcpy(to + place, from + source, sizeof(U));
      } else {
        copy_run(to + place * unit, from + source * unit, unit);
      }
    }
  };
  parallel_for(outer.product(), copy_cycles(out), [&](Index begin, Index end) {
    const std::size_t down = along - 1;
    const Index height = x.shape()[down];
    const Index above = before[down];
    const Index to_step = out.strides()[down];
    const Index from_step = x.strides()[down];
    Dims position = position_at(outer, begin);
    for (Index left = end - begin; left > 0; advance(position, outer)) {
      Index to_offset = 0;
      Index from_offset = 0;
      bool outside = extent == 0;
      for (std::size_t axis = 0; axis < down; ++axis) {
        const Index source = padded_source(mode, position[axis] - before[axis], x.shape()[axis]);
        outside |= source < 0;
        to_offset += position[axis] * out.strides()[axis];
        from_offset += source * x.strides()[axis];
      }
      const Index end_row = lesser(outer[down], position[down] + left);
      for (Index row = position[down]; row < end_row; ++row) {
        U* to = out.as<U>() + to_offset + row * to_step;
        const Index source = padded_source(mode, row - above, height);
        if (outside || source < 0) {
          fill_run(to, value, length * unit);
          continue;
        }
        const U* from = x.as<const U>() + from_offset + source * from_step;
        border(to, from, 0, first);
        if (last > first) copy_run(to + first * unit, from + (first - shift) * unit, (last - first) * unit);
        border(to, from, last, length);
      }
      left -= end_row - position[down];
      position[down] = end_row - 1;
    }
  });
}

/// Element `i` of `out` is element `i - before` of `x`, or padding where that lies outside.
template <class U>
WEFT_NOINLINE void pad_array(const Array& out, const Array& x, const Dims& before, PadMode mode, U value) {
  if (out.count() == 0) return;
  const Dims order = memory_order(out.layout);
  const Array to = out.permute(order);
  const Array from = x.permute(order);
  const Dims shifts = permuted(before, order);
  std::size_t padded = to.rank();
  while (padded > 0 && shifts[padded - 1] == 0 && to.shape()[padded - 1] == from.shape()[padded - 1]) --padded;
  if (padded == 0) return copy<U>(out, x);
  with_runs<U>(to, from, padded - 1, [&](const Array& lines, const Array& sources) {
    if (padded > 1) return pad_lines<U>(lines, sources, padded - 1, shifts, mode, value);
    // One line: give it an axis of rows.
    const Index unit = lines.shape().part(1, lines.rank()).product();
    pad_lines<U>(array_of(lines.as<U>(), {1, lines.shape()[0], unit}),
                 array_of(sources.as<U>(), {1, sources.shape()[0], unit}), 1, {0, shifts[0], 0}, mode, value);
  });
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft
