#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weft/core/dims.hpp"
#include "weft/core/dtype.hpp"

namespace weft::quant {

struct Range {
  double low = 0, high = 0;

  bool operator==(const Range&) const = default;
};

/// real = scale * (stored - zero point).
struct Parameters {
  /// One, or one for each position along `axis`.
  std::vector<float> scales;
  Index zero_point = 0;
  std::optional<std::size_t> axis = {};

  bool operator==(const Parameters&) const = default;
};

struct QuantizedType {
  DType storage;
  DType expressed;
  Parameters parameters;

  bool operator==(const QuantizedType&) const = default;
};

/// Such as "int8 scale 0.0157 zero -64", or "int8 axis 0".
std::string to_string(const QuantizedType& type);

/// How a candidate type gets its parameters.
enum class Scheme : std::uint8_t {
  asymmetric,      ///< one scale and zero point that cover a range
  symmetric_axis,  ///< one scale for each channel of a constant, with zero point 0
  explicit_scale,  ///< from a constraint
};

struct Candidate {
  DType storage;
  Scheme scheme;
};

/// Widens the range to hold zero, which is then stored exactly. A reversed or non-finite range is an error.
Parameters solve_asymmetric(DType storage, Range range);

/// The largest magnitude of each channel is stored as the type's highest value.
Parameters solve_symmetric(DType storage, std::span<const Range> channels, std::size_t axis);

}  // namespace weft::quant
