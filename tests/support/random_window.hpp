#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "support/random.hpp"
#include "weft/ops/spatial.hpp"

namespace support {

/// One spatial axis of a convolution or pooling. It finds its output extent by sliding, not by weft's formula.
struct Slide {
  Index input = 1, taps = 1, stride = 1, dilation = 1, before = 0, after = 0;

  Index span() const { return dilation * (taps - 1) + 1; }
  Index position(Index out, Index tap) const { return out * stride - before + tap * dilation; }

  Index outputs(bool ceil_mode) const {
    const Index overhang = ceil_mode ? stride - 1 : 0;
    Index count = 0;
    while (position(count, taps - 1) < input + after + overhang) ++count;
    return ceil_mode && count > 0 && position(count - 1, 0) >= input ? count - 1 : count;
  }

  /// Adds padding to alternate ends until every stride of the input has an output.
  void pad_to_same(bool after_first) {
    before = after = 0;
    for (bool at_end = after_first; outputs(false) * stride < input; at_end = !at_end) ++(at_end ? after : before);
  }
};

struct Geometry {
  std::vector<Slide> axes;
  bool channels_last = false;
  bool ceil_mode = false;
  weft::AutoPad auto_pad = weft::AutoPad::none;

  Dims each(Index Slide::*field) const {
    Dims values;
    for (const Slide& axis : axes) values.push_back(axis.*field);
    return values;
  }
  Dims outputs() const {
    Dims values;
    for (const Slide& axis : axes) values.push_back(axis.outputs(ceil_mode));
    return values;
  }

  std::size_t channel_axis() const { return channels_last ? axes.size() + 1 : 1; }
  Dims input_shape(Index images, Index channels) const { return shape(images, channels, each(&Slide::input)); }
  Dims output_shape(Index images, Index channels) const { return shape(images, channels, outputs()); }

  /// ConvOptions or PoolOptions.
  template <class Options>
  Options options() const {
    Options result;
    result.auto_pad = auto_pad;
    for (const Slide& axis : axes) {
      result.window.push_back(axis.taps);
      result.stride.push_back(axis.stride);
      result.dilation.push_back(axis.dilation);
    }
    if (auto_pad != weft::AutoPad::none) return result;
    for (const Slide& axis : axes) result.padding.push_back(axis.before);
    for (const Slide& axis : axes) result.padding.push_back(axis.after);
    return result;
  }

  std::string text() const {
    std::string words = std::string(channels_last ? "channels last" : "channels first") + (ceil_mode ? ", ceil" : "");
    const auto add = [&](const char* name, Index Slide::*field) { words.append(name) += weft::to_string(each(field)); };
    add(", taps ", &Slide::taps);
    add(", stride ", &Slide::stride);
    add(", dilation ", &Slide::dilation);
    add(", before ", &Slide::before);
    add(", after ", &Slide::after);
    return words;
  }

 private:
  Dims shape(Index images, Index channels, const Dims& spatial) const {
    Dims result = {images};
    if (!channels_last) result.push_back(channels);
    for (const Index extent : spatial) result.push_back(extent);
    if (channels_last) result.push_back(channels);
    return result;
  }
};

/// A geometry that is valid for both convolution and pooling, on an input of about `pixels` at most.
inline Geometry random_geometry(Random& random, std::size_t rank, Index pixels) {
  using weft::AutoPad;
  Geometry geometry;
  geometry.channels_last = random.one_in(2);
  if (random.one_in(4)) geometry.auto_pad = random.among({AutoPad::valid, AutoPad::same_upper, AutoPad::same_lower});
  const bool padded = geometry.auto_pad == AutoPad::none && !random.one_in(4);
  for (const Index input : random.shape(rank, pixels)) {
    Slide axis = {input, random.between(1, rank == 1 ? 7 : 6 - static_cast<Index>(rank))};
    axis.stride = random.among({1, 1, 1, 2, 2, 3, 4, 6});
    axis.dilation = random.among({1, 1, 1, 2, 3});
    axis.before = padded ? random.between(0, axis.span() - 1) : 0;
    axis.after = padded ? random.between(0, axis.span() - 1) : 0;
    if (geometry.auto_pad == AutoPad::same_upper) axis.pad_to_same(true);
    if (geometry.auto_pad == AutoPad::same_lower) axis.pad_to_same(false);
    while (axis.outputs(false) == 0) ++axis.input;
    geometry.axes.push_back(axis);
  }
  return geometry;
}

}  // namespace support
