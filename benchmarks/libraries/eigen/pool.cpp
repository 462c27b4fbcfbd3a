#include <array>
#include <limits>

#include "libraries/eigen/sliding.hpp"
#include "libraries/eigen/tensor_maps.hpp"

namespace bench::eigen {
namespace {

constexpr float lowest = -std::numeric_limits<float>::infinity();

// The Tensor module's own pooling, as TensorFlow calls it.
Job max_of_patches(const Problem& p) {
  const Buffer<> x(p.inputs[0]);
  return make_job(Buffer<>(p.output), [x, g = Sliding::nhwc(p)](auto& y) {
    tensor(y, 1, g.output_side * g.output_side, g.channels) =
        tensor(x, 1, g.side, g.side, g.channels)
            .extract_image_patches(g.size, g.size, g.stride, g.stride, 1, 1, 1, 1, g.padding, g.padding, g.padding,
                                   g.padding, lowest)
            .maximum(Eigen::IndexList<Eigen::type2index<2>, Eigen::type2index<3>>{});
  });
}

enum class Pooling { max, average };

// Reduces a fixed-size block of channels over the window, which keeps it in registers.
template <Pooling Kind>
Job by_pixels(const Problem& p) {
  constexpr int width = 64;
  using Block = Eigen::Array<float, width, 1>;
  const Sliding g = Sliding::nhwc(p);
  if (g.channels % width != 0) throw Unsupported("the channels are no multiple of 64");
  const Buffer<> x(p.inputs[0]);
  const float share = 1 / static_cast<float>(g.size * g.size);
  return make_job(Buffer<>(p.output), [=](auto& y) {
    float* out = y.data();
    for (Index row = 0; row < g.output_side; ++row) {
      for (Index column = 0; column < g.output_side; ++column) {
        const Range rows = g.taps(row);
        const Range columns = g.taps(column);
        for (Index c = 0; c < g.channels; c += width, out += width) {
          Block pooled = Block::Constant(Kind == Pooling::max ? lowest : 0);
          for (Index i = rows.begin; i < rows.end; ++i) {
            for (Index j = columns.begin; j < columns.end; ++j) {
              const Index pixel = g.source(row, i) * g.side + g.source(column, j);
              const auto in = Block::Map(&x[pixel * g.channels + c]);
              if constexpr (Kind == Pooling::max) {
                pooled = pooled.max(in);
              } else {
                pooled += in * share;
              }
            }
          }
          Block::Map(out) = pooled;
        }
      }
    }
  });
}

// Takes the maximum down each column of the window's rows, then along the resulting line.
Job max_by_lines(const Problem& p) {
  using Eigen::ArrayXf;
  const Sliding g = Sliding::nchw(p);
  if (g.size != 3 || g.stride != 2) throw Unsupported("only for 3x3 with stride 2");
  const Buffer<> x(p.inputs[0]);
  const Buffer<> lines(Shape{g.output_side, g.side + 2 * g.padding});
  flat(lines).setConstant(lowest);
  return make_job(Buffer<>(p.output), [=](auto& y) {
    const Index step = g.side + 2 * g.padding;
    for (Index c = 0; c < g.channels; ++c) {
      for (Index row = 0; row < g.output_side; ++row) {
        const auto in = [&](Index tap) {
          const Index source = std::clamp<Index>(g.source(row, tap), 0, g.side - 1);
          return ArrayXf::Map(&x[(c * g.side + source) * g.side], g.side);
        };
        ArrayXf::Map(&lines[row * step + g.padding], g.side) = in(0).max(in(1)).max(in(2));
      }
      for (Index row = 0; row < g.output_side; ++row) {
        const auto in = [&](Index tap) {
          return ArrayXf::Map(&lines[row * step + tap], g.output_side, Eigen::InnerStride<2>());
        };
        ArrayXf::Map(&y[(c * g.output_side + row) * g.output_side], g.output_side) = in(0).max(in(1)).max(in(2));
      }
    }
  });
}

const Registration idioms("Eigen",
                          {
                              {"max_pool_nhwc", "Tensor patches and maximum", max_of_patches},
                              {"max_pool_nhwc", "loop over pixels, fixed arrays of 64", by_pixels<Pooling::max>},
                              {"max_pool_nchw", "down the columns, then along the rows", max_by_lines},
                              {"avg_pool_nhwc", "loop over pixels, fixed arrays of 64", by_pixels<Pooling::average>},
                          });

}  // namespace
}  // namespace bench::eigen
