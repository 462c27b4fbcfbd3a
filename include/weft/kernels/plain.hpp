#pragma once

#include <cstddef>
#include <type_traits>

#include "weft/core/array.hpp"
#include "weft/kernels/window.hpp"

// The kernels' plain twins: loop nests that follow the definitions, for any strides. `Sum` is the accumulator's type.

namespace weft::detail::inline WEFT_ISA {

/// The element of `array` that is broadcast to `position`.
template <class T>
T& element(const Array& array, const Dims& position) {
  Index offset = 0;
  for (std::size_t axis = 0; axis < position.size(); ++axis) {
    offset += position[axis] * array.layout.broadcast_stride(axis, position.size());
  }
  return array.as<T>()[offset];
}

template <class Visit>
void for_each_position(const Dims& shape, Visit visit) {
  if (shape.product() == 0) return;
  Dims position = Dims::filled(shape.size(), 0);
  do {
    visit(position);
  } while (advance(position, shape));
}

/// An accumulator that rounds less than T, or wraps like it.
template <class T>
using WideSum = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;

/// For operands of rank 2 or more.
template <class T, class Sum = WideSum<T>>
void plain_matmul(const Array& out, const Array& a, const Array& b) {
  for_each_position(out.shape(), [&](const Dims& position) {
    Dims left = position;
    Dims right = position;
    Sum sum = 0;
    for (Index k = 0; k < a.shape().back(); ++k) {
      left[position.size() - 1] = right[position.size() - 2] = k;
      sum += static_cast<Sum>(element<T>(a, left)) * static_cast<Sum>(element<T>(b, right));
    }
    element<T>(out, position) = static_cast<T>(sum);
  });
}

/// Moves `position`, an output's [N, C, spatial...], to the input that `tap` reads. False if that is padding.
inline bool move_to_tap(Dims& position, const Window& window, const Index* tap) {
  bool inside = true;
  for (std::size_t axis = 0; axis < window.rank; ++axis) {
    const Index at = position[axis + 2] = window.axes[axis].position(position[axis + 2], tap[axis]);
    inside &= at >= 0 && at < window.axes[axis].input;
  }
  return inside;
}

/// `bias` may be null.
template <class T, class Sum = WideSum<T>>
void plain_conv(const Array& result, const Array& input, const Array& weights, const T* bias, const Window& window,
                Index groups) {
  const Array out = result.permute(window.to_channels_first());
  const Array x = input.permute(window.to_channels_first());
  Dims one_filter = weights.shape();
  one_filter[0] = 1;
  for_each_position(out.shape(), [&](const Dims& position) {
    const Index filter = position[1];
    Sum sum = bias == nullptr ? 0 : static_cast<Sum>(bias[filter]);
    for_each_position(one_filter, [&](Dims tap) {
      tap[0] = filter;
      Dims source = position;
      source[1] = filter / (out.shape()[1] / groups) * one_filter[1] + tap[1];
      if (!move_to_tap(source, window, tap.begin() + 2)) return;
      sum += static_cast<Sum>(element<T>(x, source)) * static_cast<Sum>(element<T>(weights, tap));
    });
    element<T>(out, position) = static_cast<T>(sum);
  });
}

}  // namespace weft::detail::inline WEFT_ISA
