#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "support/plain.hpp"
#include "support/random_window.hpp"

// Integer products by their definitions, in int64, on row-major vectors from which the zero points were taken.

namespace support {

using Wide = std::vector<std::int64_t>;

/// `a` is [entries, rows, depth] and `b` is [entries, depth, cols].
inline Wide plain_integer_matmul(const Wide& a, const Wide& b, Index entries, Index rows, Index depth, Index cols) {
  Wide sums(static_cast<std::size_t>(entries * rows * cols));
  for (Index row = 0; row < entries * rows; ++row) {
    for (Index k = 0; k < depth; ++k) {
      const std::int64_t left = a.data()[row * depth + k];
      const std::int64_t* right = b.data() + (row / rows * depth + k) * cols;
      std::int64_t* to = sums.data() + row * cols;
      for (Index col = 0; col < cols; ++col) to[col] += left * right[col];
    }
  }
  return sums;
}

/// For each output and tap, in row-major order, the input pixel that it reads, or -1 for padding.
inline std::vector<Index> pixels_read(const Geometry& geometry) {
  const Dims outputs = geometry.outputs();
  const Dims taps = geometry.each(&Slide::taps);
  std::vector<Index> pixels;
  for (Index number = 0; number < outputs.product() * taps.product(); ++number) {
    Index output = number / taps.product();
    Index tap = number % taps.product();
    Index pixel = 0;
    Index step = 1;
    bool inside = true;
    for (std::size_t axis = outputs.size(); axis-- > 0; output /= outputs[axis], tap /= taps[axis]) {
      const Slide& slide = geometry.axes[axis];
      const Index position = slide.position(output % outputs[axis], tap % taps[axis]);
      inside &= position >= 0 && position < slide.input;
      pixel += position * step;
      step *= slide.input;
    }
    pixels.push_back(inside ? pixel : -1);
  }
  return pixels;
}

struct ConvSizes {
  Index images, groups;
  Index channels, filters;  ///< in each group

  Dims weights(const Geometry& geometry) const {
    Dims shape = {groups * filters, channels};
    for (const Slide& axis : geometry.axes) shape.push_back(axis.taps);
    return shape;
  }
};

/// The input and the result are in the geometry's format.
inline Wide plain_integer_conv(const Wide& x, const Wide& w, const Geometry& geometry, const ConvSizes& sizes) {
  const std::vector<Index> pixels = pixels_read(geometry);
  const Index inputs = geometry.each(&Slide::input).product();
  const Index outputs = geometry.outputs().product();
  const Index taps = geometry.each(&Slide::taps).product();
  const Index channels = sizes.groups * sizes.channels;
  const Index filters = sizes.groups * sizes.filters;
  const auto place = [&](Index image, Index channel, Index channel_count, Index pixel, Index pixel_count) {
    return image * channel_count * pixel_count +
           (geometry.channels_last ? pixel * channel_count + channel : channel * pixel_count + pixel);
  };
  Wide sums(static_cast<std::size_t>(sizes.images * filters * outputs));
  for (Index number = 0; number < std::ssize(sums); ++number) {
    const Index image = number / outputs / filters;
    const Index filter = number / outputs % filters;
    const Index output = number % outputs;
    std::int64_t sum = 0;
    for (Index tap = 0; tap < taps; ++tap) {
      const Index pixel = pixels.data()[output * taps + tap];
      for (Index channel = 0; pixel >= 0 && channel < sizes.channels; ++channel) {
        sum += x.data()[place(image, filter / sizes.filters * sizes.channels + channel, channels, pixel, inputs)] *
               w.data()[(filter * sizes.channels + channel) * taps + tap];
      }
    }
    sums.data()[place(image, filter, filters, output, outputs)] = sum;
  }
  return sums;
}

}  // namespace support
