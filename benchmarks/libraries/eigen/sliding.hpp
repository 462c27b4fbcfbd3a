// The geometry of a window that slides over one square image.
#pragma once

#include <algorithm>

#include "harness/problem.hpp"

namespace bench::eigen {

struct Range {
  Index begin;
  Index end;

  Index size() const { return end - begin; }
};

struct Sliding {
  Index side;
  Index channels;
  Index output_side;
  Index output_channels;
  Index size;
  Index stride;
  Index padding;

  static Sliding nhwc(const Problem& p) { return of(p, 3); }
  static Sliding nchw(const Problem& p) { return of(p, 1); }

  // The input position that a tap of an output position reads.
  Index source(Index output, Index tap) const { return output * stride - padding + tap; }

  // The taps of an output position that fall inside the image.
  Range taps(Index output) const {
    const Index first = source(output, 0);
    return {std::max<Index>(0, -first), std::min(size, side - first)};
  }

 private:
  static Sliding of(const Problem& p, std::size_t channel_axis) {
    const Shape& input = p.inputs[0].shape;
    return {input[2],      input[channel_axis], p.output[2],     p.output[channel_axis],
            p.window.size, p.window.stride,     p.window.padding};
  }
};

}  // namespace bench::eigen
