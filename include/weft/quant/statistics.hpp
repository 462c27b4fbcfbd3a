#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "weft/quant/quantized_type.hpp"
#include "weft/tensor/any_tensor.hpp"

namespace weft::quant {

/// Of the finite values seen so far.
struct Moments {
  Index count = 0;
  Index non_finite = 0;
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
  double mean = 0;
  double squared_deviations = 0;

  double variance() const { return count == 0 ? 0 : squared_deviations / static_cast<double>(count); }
  /// Nothing if there was no finite value.
  std::optional<Range> range() const { return count == 0 ? std::nullopt : std::optional(Range{min, max}); }

  void add(std::span<const float> values);
  void merge(const Moments& other);
};

/// Counts the finite values other than zero, in bins that double in width whenever a value lies beyond them.
class Histogram {
 public:
  /// No value's magnitude exceeds `largest`.
  void add(std::span<const float> values, double largest);

  /// The part of `whole` that `levels` evenly spaced values cover with the least squared error, which weighs the
  /// rounding of the many against the clipping of the few.
  Range best_range(Range whole, Index levels) const;

 private:
  static constexpr std::size_t bins = 4096;

  /// The bins cover [-reach, reach].
  double reach_ = 0;
  std::vector<double> counts_;
};

/// What is known of one value over all batches.
struct Statistics {
  Moments moments;
  Histogram histogram;
  /// If this is set before the first batch, `channels` has the moments of each position along it.
  std::optional<std::size_t> axis;
  std::vector<Moments> channels;

  void add(const AnyConstant& batch, bool with_histogram = false);
  /// [0, 0] for a channel with no finite value.
  std::vector<Range> channel_ranges() const;
};

}  // namespace weft::quant
