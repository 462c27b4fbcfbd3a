#include <cmath>
#include <cstdint>

#include "libraries/eigen/maps.hpp"

namespace bench::eigen {
namespace {

Job multiply_add(const Problem& p) {
  const Buffer<> a(p.inputs[0]);
  const Buffer<> b(p.inputs[1]);
  const Buffer<> c(p.inputs[2]);
  return make_job(Buffer<>(p.output), [=](auto& y) { flat(y) = flat(a) * flat(b) + flat(c); });
}

Job exponential(const Problem& p) {
  const Buffer<> x(p.inputs[0]);
  return make_job(Buffer<>(p.output), [=](auto& y) { flat(y) = flat(x).exp(); });
}

Job row_column_by_rows(const Problem& p) {
  const Grid<> a(p.inputs[0]);
  const Buffer<> b(p.inputs[1]);
  const Buffer<> c(p.inputs[2]);
  return make_job(Grid<>(p.output), [=](auto& y) {
    for (Index i = 0; i < a.rows(); ++i) y.row(i) = a.row(i) * flat(b) + c[i];
  });
}

// Sixteen RGB pixels fill whole vectors, which three lanes at a time would not.
Job rgb_by_48(const Problem& p) {
  using Wide = Eigen::Array<float, 48, 1>;
  using WideMap = Eigen::Map<Wide, Eigen::Aligned64>;
  const Buffer<> a(p.inputs[0]);
  const Buffer<> b(p.inputs[1]);
  const Buffer<> c(p.inputs[2]);
  if (a.size() % 48 != 0) throw Unsupported("the pixels are no multiple of 16");
  return make_job(Buffer<>(p.output), [=](auto& y) {
    const Wide scale = Eigen::Array3f::Map(b.data()).replicate<16, 1>();
    const Wide shift = Eigen::Array3f::Map(c.data()).replicate<16, 1>();
    float* in = a.data();
    float* out = y.data();
    for (Index i = 0, size = a.size(); i < size; i += 48) {
      WideMap(out + i) = WideMap(in + i) * scale + shift;
    }
  });
}

Job batch_norm_relu(const Problem& p) {
  const Buffer<> x(p.inputs[0]);
  const Buffer<> mean(p.inputs[1]);
  const Buffer<> variance(p.inputs[2]);
  const Buffer<> gamma(p.inputs[3]);
  const Buffer<> beta(p.inputs[4]);
  const Index pixels = x.size() / mean.size();
  return make_job(Buffer<>(p.output), [=](auto& y) {
    for (Index c = 0; c < mean.size(); ++c) {
      const float scale = gamma[c] / std::sqrt(variance[c] + 1e-5F);
      const float shift = beta[c] - mean[c] * scale;
      flat(y).segment(c * pixels, pixels) = (flat(x).segment(c * pixels, pixels) * scale + shift).max(0.0F);
    }
  });
}

Job scale_bytes(const Problem& p) {
  const Buffer<std::uint8_t> x(p.inputs[0]);
  return make_job(Buffer<>(p.output), [=](auto& y) { flat(y) = flat(x).cast<float>() * (1.0F / 255); });
}

const Registration idioms("Eigen", {
                                       {"multiply_add", "Array", multiply_add},
                                       {"exp", "Array", exponential},
                                       {"broadcast_row_column", "loop over rows", row_column_by_rows},
                                       {"broadcast_rgb", "fixed arrays of 48", rgb_by_48},
                                       {"batch_norm_relu", "loop over channels", batch_norm_relu},
                                       {"scale_bytes", "Array cast", scale_bytes},
                                   });

}  // namespace
}  // namespace bench::eigen
