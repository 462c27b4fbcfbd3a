#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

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

/// Pads lines along their length. A line is a row of units, each the unpadded axes that follow.
template <class U>
class LinePadder {
 public:
  LinePadder(Scratch& scratch, Index extent, Index length, Index unit, Index before, PadMode mode, U value)
      : unit_(unit),
        length_(length * unit),
        first_(lesser(greater(before, 0), length) * unit),
        last_(greater(first_, lesser(before + extent, length) * unit)),
        first_source_(last_ > first_ ? first_ - before * unit : 0),
        value_(value) {
    if (mode == PadMode::constant) return;
    border_count_ = (length_ - (last_ - first_)) / unit;
    borders_ = scratch.take<Border>(border_count_);
    for (Index number = 0; number < border_count_; ++number) {
      const Index place = number * unit < first_ ? number : length - border_count_ + number;
      borders_[number] = {place * unit, padded_source(mode, place - before, extent) * unit};
    }
  }

  /// Writes lines that lie wholly in the constant padding.
  WEFT_INLINE void fill(U* to, Index step, Index rows) const {
    if (step == length_) return fill_run(to, value_, rows * length_);
    for (Index row = 0; row < rows; ++row) fill_run(to + row * step, value_, length_);
  }

  /// Writes a few lines, which stay in L1 between the middles and the borders.
  WEFT_NOINLINE void pad(U* to, Index step, const U* const* from, Index rows) const {
    const LinePadder line = *this;  // a local copy stays in registers
    const bool filled = borders_ == nullptr && length_ <= 4 * simd::lanes<U>;
    if (filled) fill(to, step, rows);
    for (Index row = 0; row < rows; ++row) {
      copy_run<true>(to + row * step + line.first_, from[row] + line.first_source_, line.last_ - line.first_);
    }
    if (filled) return;
    for (Index row = 0; line.borders_ == nullptr && row < rows; ++row) {
      fill_run(to + row * step, line.value_, line.first_);
      fill_run(to + row * step + line.last_, line.value_, line.length_ - line.last_);
    }
    for (const auto [place, source] : std::span(borders_, static_cast<std::size_t>(border_count_))) {
      if (line.unit_ == 1) {
        for (Index row = 0; row < rows; ++row) __builtin_memcpy(to + row * step + place, from[row] + source, sizeof(U));
      } else {
        for (Index row = 0; row < rows; ++row) copy_run(to + row * step + place, from[row] + source, line.unit_);
      }
    }
  }

 private:
  struct Border {
    Index place, source;
  };

  Index unit_, length_;
  Index first_, last_;  ///< the elements that are copied straight
  Index first_source_;
  U value_;
  Border* borders_ = nullptr;  ///< one for each other unit; null for constant padding
  Index border_count_ = 0;
};

/// A line is the axes from `along` on, of which only the first is padded. At least one axis comes before it.
template <class U>
void pad_lines(const Array& out, const Array& x, std::size_t along, const Dims& before, PadMode mode, U value) {
  if (x.count() == 0) return fill<U>(out, value);
  Scratch scratch;
  const std::size_t down = along - 1;
  const Dims planes = out.shape().part(0, down);
  const Index unit = out.shape().part(along + 1, out.rank()).product();
  const LinePadder<U> padder(scratch, x.shape()[along], out.shape()[along], unit, before[along], mode, value);
  constexpr Index most_rows = 64;
  const Index block_bytes = mode == PadMode::constant ? 2048 : 16384;  // copied borders cost a loop each
  const Index block = lesser(most_rows, ceil_div(block_bytes, out.shape()[along] * unit * Index{sizeof(U)}));
  const Index height = x.shape()[down];
  const Index above = before[down];
  const Index to_step = out.strides()[down];
  const Index from_step = x.strides()[down];
  parallel_for(planes.product() * out.shape()[down], copy_cycles(out), [&](Index begin, Index end) {
    Dims position = position_at(planes, begin / out.shape()[down]);
    for_each_row_group(begin, end, out.shape()[down], [&](Index /*plane*/, Index first_row, Index end_row) {
      U* to = out.as<U>();
      const U* from = x.as<const U>();
      bool outside = false;
      for (std::size_t axis = 0; axis < down; ++axis) {
        const Index source = padded_source(mode, position[axis] - before[axis], x.shape()[axis]);
        outside |= source < 0;
        to += position[axis] * out.strides()[axis];
        from += greater(source, 0) * x.strides()[axis];
      }
      for (Index row = first_row, rows = 0; row < end_row; row += rows) {
        if (outside || padded_source(mode, row - above, height) < 0) {
          rows = (row < above ? lesser(above, end_row) : end_row) - row;
          padder.fill(to + row * to_step, to_step, rows);
          continue;
        }
        rows = lesser(block, (mode == PadMode::constant ? lesser(above + height, end_row) : end_row) - row);
        const U* sources[most_rows];
        for (Index line = 0; line < rows; ++line)
          sources[line] = from + padded_source(mode, row + line - above, height) * from_step;
        padder.pad(to + row * to_step, to_step, sources, rows);
      }
      advance(position, planes);
    });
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
