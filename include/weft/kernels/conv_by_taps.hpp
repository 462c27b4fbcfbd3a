#pragma once

#include <cstddef>

#include "weft/kernels/conv_direct.hpp"
#include "weft/kernels/taps.hpp"

// For windows that lie mostly in the padding, as widely dilated ones do on a small image. Each tap is a 1×1 convolution
// of the box of pixels that it really meets, so nothing is multiplied by zeros.

namespace weft::detail::inline WEFT_ISA {

/// Whether half of the taps meet padding, and products are deep enough to hide a pass over the result for each tap.
inline bool suits_conv_by_taps(const Filters& filters, const Window& window) {
  constexpr Index least_channels = 16, most_taps = 64;
  if (filters.channels < least_channels || filters.taps > most_taps) return false;
  double real = 1;
  for (const WindowAxis& axis : window) {
    Index pairs = 0;
    for (Index tap = 0; tap < axis.taps; ++tap)
      pairs += axis.first_output_from(tap, axis.input) - axis.first_output_from(tap, 0);
    real *= static_cast<double>(pairs) / static_cast<double>(axis.taps * axis.output);
  }
  return real <= 0.5;
}

/// Adds the dense `part` to `sums`, whose rows are contiguous.
template <class T>
void add_rows(const Array& sums, const Array& part) {
  const Dims outer = part.shape().part(0, part.rank() - 1);
  const Index cols = part.shape().back();
  for (Index row = 0; row < outer.product(); ++row) {
    T* to = sums.as<T>() + offset_at(sums, outer, 1, row);
    const T* from = part.as<const T>() + row * cols;
    simd::for_each_vector<simd::lanes<T>>(cols, [&](Index at, auto count) WEFT_INLINE_LAMBDA {
      simd::store(to + at, simd::load<T>(to + at, count) + simd::load<T>(from + at, count), count);
    });
  }
}

/// `input` is [N, spatial..., C]. `bias` may be null.
template <class T>
WEFT_NOINLINE void conv_by_taps(const Target& target, const Array& input, const Filters& filters, const T* bias,
                                const Window& window) {
  Scratch scratch;
  const Array sums = temporary(scratch, input.type, permuted(target.out.shape(), window.to_channels_last()));
  const T zero = 0;
  copy<T>(sums, bias == nullptr ? array_of(&zero, {}) : array_of(bias, {sums.shape().back()}));
  Dims tap = Dims::filled(window.rank, 0);
  do {
    Array pixels = input, weights = filters.weights, box = sums;
    Window pointwise = window;
    for (std::size_t number = 0; number < window.rank && box.count() > 0; ++number) {
      const WindowAxis& axis = window.axes[number];
      const Index first = axis.first_output_from(tap[number], 0);
      const Index count = axis.first_output_from(tap[number], axis.input) - first;
      box = narrow(box, 1 + number, first, count);
      if (count == 0) break;
      const Index reach = (count - 1) * axis.stride + 1;
      pointwise.axes[number] = {reach, count, 1, count == 1 ? 1 : axis.stride, 1, 0, 0};
      pixels = narrow(pixels, 1 + number, axis.position(first, tap[number]), reach);
      weights = narrow(weights, 2 + number, tap[number], 1);
    }
    if (box.count() == 0) continue;
    Scratch local;
    const Array part = temporary(local, input.type, box.shape());
    const Target plain = target_of<T>(part);
    conv_direct(output_in_order<T>(local, plain, natural_order(part.rank())), pixels, Filters(weights, filters.groups),
                pointwise);
    add_rows<T>(box, part);
  } while (advance(tap, window.each(&WindowAxis::taps)));
  deliver(target, sums.permute(inverse_order(window.to_channels_last())));
}

}  // namespace weft::detail::inline WEFT_ISA
