#include <algorithm>
#include <array>

#include "libraries/eigen/sliding.hpp"
#include "libraries/eigen/tensor_maps.hpp"

namespace bench::eigen {
namespace {

using Eigen::ArrayXf;

// From [M, C, kh, kw] to [kh * kw * C, M].
Grid<> filters_last(const Array& weights) {
  const Index filters = weights.shape[0];
  const Index channels = weights.shape[1];
  const Index taps = weights.shape[2] * weights.shape[3];
  const Buffer<> stored(weights);
  Grid<> result(Shape{taps * channels, filters});
  tensor(result, taps, channels, filters) = tensor(stored, filters, channels, taps).shuffle(std::array{2, 1, 0});
  return result;
}

// The Tensor module's own convolution, as TensorFlow calls it.
Job image_patches(const Problem& p) {
  const Buffer<> x(p.inputs[0]);
  const Grid<> w = filters_last(p.inputs[1]);
  return make_job(Buffer<>(p.output), [x, w, g = Sliding::nhwc(p)](auto& y) {
    const Index pixels = g.output_side * g.output_side;
    tensor(y, pixels, w.columns()) =
        tensor(x, 1, g.side, g.side, g.channels)
            .extract_image_patches(g.size, g.size, g.stride, g.stride, 1, 1, 1, 1, g.padding, g.padding, g.padding,
                                   g.padding, 0.0F)
            .reshape(std::array{pixels, w.rows()})
            .contract(tensor(w, w.rows(), w.columns()), std::array{Eigen::IndexPair<Index>(1, 0)});
  });
}

// Writes the window of each pixel in one output row as one row of `patches`.
void gather_patches(const Sliding& g, const float* image, Index row, float* patches) {
  const Index line = g.size * g.channels;
  const Range rows = g.taps(row);
  for (Index column = 0; column < g.output_side; ++column, patches += g.size * line) {
    const Range columns = g.taps(column);
    const Index length = columns.size() * g.channels;
    if (rows.size() < g.size || columns.size() < g.size) std::fill_n(patches, g.size * line, 0.0F);
    for (Index i = rows.begin; i < rows.end; ++i) {
      const Index pixel = g.source(row, i) * g.side + g.source(column, columns.begin);
      std::copy_n(image + pixel * g.channels, length, patches + i * line + columns.begin * g.channels);
    }
  }
}

// Works on bands of about `Pixels` outputs, so that the patches stay in cache.
template <Index Pixels>
Job im2col_nhwc(const Problem& p) {
  const Sliding g = Sliding::nhwc(p);
  const Buffer<> x(p.inputs[0]);
  const Grid<> w = filters_last(p.inputs[1]);
  const Index band = std::clamp<Index>(Pixels / g.output_side, 1, g.output_side);
  const Buffer<> patches(Shape{band, g.output_side, w.rows()});
  return make_job(Buffer<>(p.output), [=](auto& y) {
    for (Index first = 0; first < g.output_side; first += band) {
      const Index rows = std::min(band, g.output_side - first);
      for (Index i = 0; i < rows; ++i) {
        gather_patches(g, x.data(), first + i, &patches[i * g.output_side * w.rows()]);
      }
      const Index pixels = rows * g.output_side;
      RowMajor<>::Map(&y[first * g.output_side * w.columns()], pixels, w.columns()).noalias() =
          matrix(patches, pixels, w.rows()) * w.matrix();
    }
  });
}

Job pointwise(const Problem& p) {
  const Sliding g = Sliding::nhwc(p);
  if (g.size != 1 || g.stride != 1 || g.padding != 0) throw Unsupported("only for 1x1");
  const Buffer<> x(p.inputs[0]);
  const Grid<> w = filters_last(p.inputs[1]);
  const Index pixels = g.side * g.side;
  return make_job(Buffer<>(p.output), [=](auto& y) {
    matrix(y, pixels, w.columns()).noalias() = matrix(x, pixels, w.rows()) * w.matrix();
  });
}

// Sums a fixed-size block of channels over the window, which keeps the sum in registers.
Job depthwise_by_pixels(const Problem& p) {
  constexpr int width = 64;
  using Block = Eigen::Array<float, width, 1>;
  const Sliding g = Sliding::nhwc(p);
  if (g.channels % width != 0) throw Unsupported("the channels are no multiple of 64");
  const Buffer<> x(p.inputs[0]);
  const Grid<> w = filters_last(p.inputs[1]);
  return make_job(Buffer<>(p.output), [=](auto& y) {
    float* out = y.data();
    for (Index row = 0; row < g.output_side; ++row) {
      for (Index column = 0; column < g.output_side; ++column) {
        const Range rows = g.taps(row);
        const Range columns = g.taps(column);
        for (Index c = 0; c < g.channels; c += width, out += width) {
          Block sum = Block::Zero();
          for (Index i = rows.begin; i < rows.end; ++i) {
            for (Index j = columns.begin; j < columns.end; ++j) {
              const Index pixel = g.source(row, i) * g.side + g.source(column, j);
              sum += Block::Map(&x[pixel * g.channels + c]) * Block::Map(&w[(i * g.size + j) * g.channels + c]);
            }
          }
          Block::Map(out) = sum;
        }
      }
    }
  });
}

// The planes of an NCHW image inside a border of zeros.
class PaddedPlanes {
 public:
  explicit PaddedPlanes(const Sliding& g)
      : g_(g), side_(g.side + 2 * g.padding), planes_(Shape{g.channels * side_, side_}) {}

  void fill(const Buffer<>& x) const {
    for (Index c = 0; c < g_.channels; ++c) {
      window(c, g_.padding, g_.padding, g_.side, g_.side) =
          RowMajor<>::Map(&x[c * g_.side * g_.side], g_.side, g_.side);
    }
  }

  Eigen::Map<RowMajor<>, 0, Eigen::OuterStride<>> window(Index channel, Index top, Index left, Index rows,
                                                         Index columns) const {
    return {&planes_[(channel * side_ + top) * side_ + left], rows, columns, Eigen::OuterStride<>(side_)};
  }

 private:
  Sliding g_;
  Index side_;
  Buffer<> planes_;
};

Job im2col_nchw(const Problem& p) {
  const Sliding g = Sliding::nchw(p);
  if (g.stride != 1) throw Unsupported("only for stride 1");
  const Buffer<> x(p.inputs[0]);
  const Buffer<> w(p.inputs[1]);
  const PaddedPlanes padded(g);
  const Index side = g.output_side;
  const Index taps = g.size * g.size;
  const Grid<> patches(Shape{g.channels * taps, side * side});
  return make_job(Buffer<>(p.output), [=](auto& y) {
    padded.fill(x);
    for (Index k = 0; k < patches.rows(); ++k) {
      RowMajor<>::Map(&patches[k * side * side], side, side) =
          padded.window(k / taps, k % taps / g.size, k % g.size, side, side);
    }
    matrix(y, g.output_channels, side * side).noalias() =
        matrix(w, g.output_channels, patches.rows()) * patches.matrix();
  });
}

Job filter_by_rows(const Problem& p) {
  const Sliding g = Sliding::nchw(p);
  if (g.channels != 1 || g.output_channels != 1 || g.size != 5 || g.stride != 1) {
    throw Unsupported("only for one 5x5 filter");
  }
  const Buffer<> x(p.inputs[0]);
  const Buffer<> w(p.inputs[1]);
  const PaddedPlanes padded(g);
  return make_job(Buffer<>(p.output), [=](auto& y) {
    padded.fill(x);
    for (Index row = 0; row < g.output_side; ++row) {
      auto out = ArrayXf::Map(&y[row * g.output_side], g.output_side);
      out.setZero();
      for (Index i = 0; i < 5; ++i) {
        const float* line = padded.window(0, row + i, 0, 1, 1).data();
        const auto tap = [&](Index j) { return ArrayXf::Map(line + j, out.size()) * w[i * 5 + j]; };
        out += tap(0) + tap(1) + tap(2) + tap(3) + tap(4);
      }
    }
  });
}

const Registration idioms("Eigen", {
                                       {"conv_nhwc", "Tensor patches and contraction", image_patches},
                                       {"conv_nhwc", "im2col by 256 pixels, product", im2col_nhwc<256>},
                                       {"conv_nhwc", "im2col by 1024 pixels, product", im2col_nhwc<1024>},
                                       {"conv_nhwc", "product", pointwise},
                                       {"depthwise_nhwc", "loop over pixels, fixed arrays of 64", depthwise_by_pixels},
                                       {"conv_nchw", "im2col, product", im2col_nchw},
                                       {"conv_nchw", "sums of shifted rows", filter_by_rows},
                                   });

}  // namespace
}  // namespace bench::eigen
