#pragma once

#include <cstddef>
#include <new>
#include <numeric>

#include "weft/kernels/conv.hpp"

// The outputs whose positions are equal modulo the stride form a phase. Each phase is an ordinary convolution of stride
// 1 with some of the taps, flipped, so no work is spent on the zeros that the definition inserts.

namespace weft::detail::inline WEFT_ISA {

/// Weights [channels, filters / groups, taps...] as a convolution takes them: [filters, channels / groups, taps...].
template <class T>
Array with_filters_first(Scratch& scratch, const Array& weights, Index groups) {
  if (groups == 1) return weights.permute(moving_axis(weights.rank(), 1, 0));
  const Index channels = weights.shape()[0] / groups;
  const Index filters = weights.shape()[1];
  const Index taps = weights.shape().part(2, weights.rank()).product();
  Dims shape = weights.shape();
  shape[0] = groups * filters;
  shape[1] = channels;
  const auto rearrange = [&](T* form) {
    Scratch local;
    const T* dense = dense_in_order<T>(local, weights, natural_order(weights.rank())).template as<const T>();
    copy<T>(array_of(form, {groups, filters, channels, taps}),
            array_of(dense, {groups, channels, filters, taps}).permute({0, 2, 1, 3}));
  };
  // A cached form never moves or changes, so it can have packed forms of its own.
  if (const T* kept = cached_form<T>(weights, "transposed", groups, weights.count(), rearrange)) {
    return array_of(kept, shape, row_major_strides(shape), weights.cache);
  }
  const Array form = temporary(scratch, weights.type, shape);
  rearrange(form.as<T>());
  return form;
}

/// One phase along one axis, as a convolution.
struct PhaseAxis {
  WindowAxis window;  ///< it has no taps if the phase receives nothing from the input
  Index first_input = 0;
  Index first_tap = 0;
  Index tap_step = 0;

  /// In `axis`, tap `j` of input `i` adds to output `i * stride - before + j * dilation`.
  PhaseAxis(const WindowAxis& axis, Index phase) {
    const Index common = std::gcd(axis.stride, axis.dilation);
    window = {axis.input, ceil_div(axis.output - phase, axis.stride), 0, 1, axis.dilation / common, 0, 0};
    tap_step = -axis.stride / common;
    const auto distance = [&](Index tap) { return phase + axis.before - tap * axis.dilation; };
    first_tap = axis.taps - 1;
    while (first_tap >= 0 && distance(first_tap) % axis.stride != 0) --first_tap;
    const Index start = distance(first_tap) / axis.stride;
    if (first_tap < 0 || start >= axis.input) return;
    window.taps = first_tap / -tap_step + 1;
    const Index end = start + window.reach(window.output);
    if (end <= 0) window.taps = 0;
    first_input = greater(start, 0);
    window.input = lesser(end, axis.input) - first_input;
    window.before = first_input - start;
    window.after = greater(0, end - axis.input);
  }
};

/// Along `axis`, `count` positions from `first`, `step` apart.
inline void take_every(Layout& layout, std::size_t axis, Index first, Index count, Index step) {
  layout.offset += first * layout.strides[axis];
  layout.shape[axis] = count;
  layout.strides[axis] *= count > 1 ? step : 1;
}

template <class T>
void conv_one_phase(const Target& target, const Array& input, const Array& filters, const Array* bias,
                    const Window& whole, Index groups, const Dims& phase) {
  const std::size_t first_spatial = whole.channels_last ? 1 : 2;
  Window window = whole;
  Layout pixels = input.layout;
  Layout taps = filters.layout;
  for (std::size_t number = 0; number < whole.rank; ++number) {
    const PhaseAxis axis(whole.axes[number], phase[number]);
    window.axes[number] = axis.window;
    take_every(pixels, first_spatial + number, axis.first_input, axis.window.input, 1);
    take_every(taps, 2 + number, axis.first_tap, axis.window.taps, axis.tap_step);
  }

  const auto in_phase = [&](const Array& array) {
    if (array.data == nullptr) return array;
    Layout layout = array.layout.broadcast(target.out.shape());
    for (std::size_t number = 0; number < whole.rank; ++number) {
      take_every(layout, first_spatial + number, phase[number], window.axes[number].output, whole.axes[number].stride);
    }
    return array.with(layout);
  };
  Scratch scratch;
  auto* inputs = scratch.take<Array>(static_cast<Index>(target.epilogue.inputs.size()));
  std::size_t count = 0;
  for (const Array& array : target.epilogue.inputs) new (inputs + count++) Array(in_phase(array));
  const Array out = in_phase(target.out);
  const Target part = {
      out, {target.epilogue.formula, {inputs, count}, target.epilogue.type}, target.result_input, target.simple};

  if (window.taps() > 0) return conv<T>(part, input.with(pixels), filters.with(taps), bias, window, groups, false);
  const T zero = 0;
  Array idle = bias == nullptr ? array_of(&zero, {}) : *bias;
  for (std::size_t axis = window.channel_axis() + 1; axis < out.rank(); ++axis) idle.layout = idle.layout.unsqueeze(-1);
  deliver(part, idle);
}

/// For operands whose shapes are known to fit. `window` holds the result's extents as its outputs. `bias` may be null.
template <class T>
WEFT_NOINLINE void conv_transposed(const Target& target, const Array& input, const Array& weights, const Array* bias,
                                   const Window& window, Index groups) {
  if (target.out.count() == 0) return;
  Scratch scratch;
  const Array filters = with_filters_first<T>(scratch, weights, groups);
  Dims phases;
  for (const WindowAxis& axis : window) phases.push_back(lesser(axis.stride, axis.output));
  const auto run = [&](const Target& into, const Array& pixels) {
    for_each_position(
        phases, [&](const Dims& phase) { conv_one_phase<T>(into, pixels, filters, bias, window, groups, phase); });
  };
  const std::size_t channel_axis = window.channel_axis();
  if (phases.product() == 1 || target.out.shape()[channel_axis] < simd::lanes<T>) return run(target, input);

  // Each phase would transpose all of the input, and scatter its results element by element.
  const Dims order = window.to_channels_last();
  const Array pixels = input.strides()[channel_axis] == 1 ? input : dense_in_order<T>(scratch, input, order);
  if (target.out.strides()[channel_axis] == 1) return run(target, pixels);
  const Array result = temporary(scratch, input.type, target.out.shape(), order);
  run(target_of<T>(result), pixels);
  deliver(target, result);
}

}  // namespace weft::detail::inline WEFT_ISA
