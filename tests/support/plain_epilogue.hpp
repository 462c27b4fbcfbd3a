#pragma once

#include <cstddef>
#include <vector>

#include "support/random_array.hpp"
#include "weft/weft.hpp"

namespace support {

/// A random elementwise tail for a matmul, convolution or pooling, and its plain twin.
/// It at most doubles the error of the result, and adds three roundings of its own.
template <class T>
class Epilogue {
 public:
  Epilogue(Random& random, const RandomArray<T>& out, std::size_t bias_axis)
      : kind_(random.among({Kind::bias_residual_relu, Kind::bias_clamp, Kind::accumulate, Kind::general})),
        out_(out),
        bias_(random, bias_shape(random, out.shape(), bias_axis)),
        residual_(random, out.shape()) {}

  template <std::size_t Rank, class Result>
  void assign(const Result& result) const {
    const auto out = out_.template view<Rank>();
    const auto bias = bias_.template view<Rank>();
    const auto residual = residual_.template view<Rank>();
    if (kind_ == Kind::bias_residual_relu) out = weft::relu(result + bias + residual);
    if (kind_ == Kind::bias_clamp) out = weft::clamp(bias + result, -0.5, 0.75);
    if (kind_ == Kind::general) out = residual * weft::abs(result) * 2 - bias;
    if (kind_ == Kind::accumulate) {
      for (Index at = 0; at < out_.size(); ++at) out_[at] = residual_[at];
      out = weft::clamp(out + result, -100, 100);  // the same tree type as with a bias, which saves compiling one
    }
  }

  std::vector<T> plain(std::vector<T> results) const {
    const std::vector<T> bias = bias_.values_broadcast_to(out_.shape());
    const std::vector<T> residual = residual_.values();
    for (std::size_t at = 0; at < results.size(); ++at) results[at] = apply(results[at], bias[at], residual[at]);
    return results;
  }

 private:
  enum class Kind { bias_residual_relu, bias_clamp, accumulate, general };

  static Dims bias_shape(Random& random, const Dims& shape, std::size_t axis) {
    if (random.one_in(4)) return with_some_ones(random, shape);
    Dims ones = Dims::filled(shape.size(), 1);
    ones[axis] = shape[axis];
    return ones;
  }

  T apply(T result, T bias, T residual) const {
    if (kind_ == Kind::bias_residual_relu) return std::max<T>(result + bias + residual, 0);
    if (kind_ == Kind::bias_clamp) return std::clamp<T>(bias + result, -0.5, 0.75);
    if (kind_ == Kind::accumulate) return std::clamp<T>(residual + result, -100, 100);
    return residual * std::abs(result) * 2 - bias;
  }

  Kind kind_;
  const RandomArray<T>& out_;
  RandomArray<T> bias_;
  RandomArray<T> residual_;
};

}  // namespace support
