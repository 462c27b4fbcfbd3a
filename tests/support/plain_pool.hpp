#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <vector>

#include "support/plain.hpp"
#include "support/random_window.hpp"

namespace support {

enum class Pooling { max, sum, average_with_padding, average_of_real_taps };

/// What one output reads.
struct PlainWindow {
  std::vector<Index> pixels = {0};  ///< row-major numbers of the real taps
  Index taps_in_padded_input = 1;

  PlainWindow(const Geometry& geometry, const Dims& outputs, Index output) {
    Index pixel_step = 1;
    for (std::size_t number = outputs.size(); number-- > 0; output /= outputs[number]) {
      const Slide& axis = geometry.axes[number];
      std::vector<Index> wider;
      Index counted = 0;
      for (Index tap = 0; tap < axis.taps; ++tap) {
        const Index at = axis.position(output % outputs[number], tap);
        counted += at < axis.input + axis.after ? 1 : 0;
        if (at < 0 || at >= axis.input) continue;
        for (const Index pixel : pixels) wider.push_back(pixel + at * pixel_step);
      }
      pixels.swap(wider);
      taps_in_padded_input *= counted;
      pixel_step *= axis.input;
    }
  }

  template <class T>
  T pool(Pooling mode, const T* plane, Index step) const {
    using Limits = std::numeric_limits<T>;
    std::conditional_t<std::is_integral_v<T>, std::int64_t, double> sum = 0;
    T best = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    for (const Index pixel : pixels) {
      const T value = plane[pixel * step];
      sum += value;
      if (value > best || std::isnan(value)) best = value;
    }
    if (mode == Pooling::max) return best;
    if (mode == Pooling::sum || pixels.empty()) return static_cast<T>(sum);
    const auto real_taps = static_cast<Index>(pixels.size());
    return static_cast<T>(sum / (mode == Pooling::average_with_padding ? taps_in_padded_input : real_taps));
  }
};

template <class T>
std::vector<T> plain_pool(Pooling mode, const std::vector<T>& x, Index images, Index channels,
                          const Geometry& geometry) {
  const Dims outputs = geometry.outputs();
  const Index pixels = geometry.each(&Slide::input).product();
  const auto offset = [&](Index plane, Index pixel, Index plane_size) {
    if (!geometry.channels_last) return plane * plane_size + pixel;
    return (plane / channels * plane_size + pixel) * channels + plane % channels;
  };
  std::vector<T> result(static_cast<std::size_t>(images * channels * outputs.product()));
  for (Index output = 0; output < outputs.product(); ++output) {
    const PlainWindow window(geometry, outputs, output);
    for (Index plane = 0; plane < images * channels; ++plane) {
      result[offset(plane, output, outputs.product())] =
          window.pool(mode, &x[offset(plane, 0, pixels)], geometry.channels_last ? channels : 1);
    }
  }
  return result;
}

}  // namespace support
