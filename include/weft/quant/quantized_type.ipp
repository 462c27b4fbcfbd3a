#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "weft/core/quantized.hpp"
#include "weft/quant/quantized_type.hpp"

namespace weft::quant {
namespace solving {

inline void check_range(Range range) {
  if (!std::isfinite(range.low) || !std::isfinite(range.high) || range.low > range.high) {
    detail::fail("quantize", "the range [", range.low, ", ", range.high, "] is reversed or not finite");
  }
}

inline float stored_scale(double exact) {
  const auto scale = static_cast<float>(exact);
  if (std::isinf(scale)) detail::fail("quantize", "the scale ", exact, " does not fit a float");
  return std::isnormal(scale) ? scale : 1.0F;
}

}  // namespace solving

std::string to_string(const QuantizedType& type) {
  const Parameters& parameters = type.parameters;
  const std::string storage(to_string(type.storage));
  if (parameters.axis) return storage + " axis " + std::to_string(*parameters.axis);
  char scale[32];
  std::snprintf(scale, sizeof(scale), "%.3g", static_cast<double>(parameters.scales.at(0)));
  return storage + " scale " + scale + " zero " + std::to_string(parameters.zero_point);
}

Parameters solve_asymmetric(DType storage, Range range) {
  solving::check_range(range);
  const double low = std::min(range.low, 0.0);
  const auto least = static_cast<double>(detail::lowest_stored(storage));
  const auto most = static_cast<double>(detail::highest_stored(storage));
  const float scale = solving::stored_scale((std::max(range.high, 0.0) - low) / (most - least));
  const double zero_point = std::nearbyint(least - low / static_cast<double>(scale));
  return {{scale}, static_cast<Index>(std::clamp(zero_point, least, most))};
}

Parameters solve_symmetric(DType storage, std::span<const Range> channels, std::size_t axis) {
  Parameters parameters = {{}, 0, axis};
  for (const Range range : channels) {
    solving::check_range(range);
    const double largest = std::max(-range.low, range.high);
    parameters.scales.push_back(solving::stored_scale(largest / static_cast<double>(detail::highest_stored(storage))));
  }
  return parameters;
}

}  // namespace weft::quant
