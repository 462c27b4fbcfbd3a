#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>

#include "weft/graph/passes/constants.hpp"
#include "weft/quant/statistics.hpp"

namespace weft::quant {

void Moments::add(std::span<const float> values) {
  Moments batch;
  double total = 0;
  for (const float value : values) {
    if (!std::isfinite(value)) continue;
    ++batch.count;
    total += value;
    batch.min = std::min<double>(batch.min, value);
    batch.max = std::max<double>(batch.max, value);
  }
  batch.non_finite = std::ssize(values) - batch.count;
  batch.mean = batch.count == 0 ? 0 : total / static_cast<double>(batch.count);
  for (const float value : values) {
    if (std::isfinite(value)) batch.squared_deviations += (value - batch.mean) * (value - batch.mean);
  }
  merge(batch);
}

void Moments::merge(const Moments& other) {
  non_finite += other.non_finite;
  if (other.count == 0) return;
  const double share = static_cast<double>(other.count) / static_cast<double>(count + other.count);
  const double shift = other.mean - mean;
  squared_deviations += other.squared_deviations + shift * shift * share * static_cast<double>(count);
  mean += shift * share;
  count += other.count;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
}

void Histogram::add(std::span<const float> values, double largest) {
  if (!(largest > 0)) return;
  if (counts_.empty()) {
    counts_.resize(bins);
    reach_ = largest;
  }
  while (reach_ < largest) {
    std::vector<double> merged(bins);
    for (std::size_t bin = 0; bin < bins; ++bin) merged[bins / 4 + bin / 2] += counts_[bin];
    counts_ = std::move(merged);
    reach_ *= 2;
  }
  const double bins_in_a_unit = bins / (2 * reach_);
  for (const float value : values) {
    if (value == 0 || !std::isfinite(value)) continue;  // zero is stored exactly in any range
    counts_[std::min(bins - 1, static_cast<std::size_t>((value + reach_) * bins_in_a_unit))] += 1;
  }
}

Range Histogram::best_range(Range whole, Index levels) const {
  if (counts_.empty()) return whole;
  const auto squared_error = [&](Range range) {
    const double step = (range.high - range.low) / static_cast<double>(levels - 1);
    double total = 0;
    for (std::size_t bin = 0; bin < bins; ++bin) {
      if (counts_[bin] == 0) continue;
      const double middle =
          std::clamp(((static_cast<double>(bin) + 0.5) * 2 / bins - 1) * reach_, whole.low, whole.high);
      const double clipped = middle - std::clamp(middle, range.low, range.high);
      total += counts_[bin] * (clipped * clipped + step * step / 12);
    }
    return total;
  };
  // The error is convex in each end, and the two ends hardly affect each other.
  constexpr int trials = 64;
  const Range widest = {std::min(whole.low, 0.0), std::max(whole.high, 0.0)};
  Range best = widest;
  double least = squared_error(best);
  for (double Range::*end : {&Range::high, &Range::low, &Range::high}) {
    for (int trial = 1; trial <= trials && widest.*end != 0; ++trial) {
      Range tried = best;
      tried.*end = widest.*end * trial / trials;
      if (const double error = squared_error(tried); error < least) {
        least = error;
        best = tried;
      }
    }
  }
  return best;
}

void Statistics::add(const AnyConstant& batch, bool with_histogram) {
  const AnyConstant floats = detail::graph_passes::converted(batch, DType::float32);
  const std::span<const float> values(floats.data<float>(), static_cast<std::size_t>(floats.size()));
  moments.add(values);
  if (with_histogram) histogram.add(values, std::max(-moments.min, moments.max));
  if (!axis) return;

  const auto count = static_cast<std::size_t>(
      batch.shape()[detail::checked_axis("quantize", static_cast<Index>(*axis), batch.rank())]);
  if (!channels.empty() && channels.size() != count) detail::fail("quantize", "the batches differ along axis ", *axis);
  channels.resize(count);
  const AnyConstant by_channel =
      detail::graph_passes::compute("permute", {floats}, {{"order", detail::moving_axis(batch.rank(), *axis, 0)}});
  for (std::size_t channel = 0; channel < count; ++channel) {
    channels[channel].add({by_channel.data<float>() + channel * (values.size() / count), values.size() / count});
  }
}

std::vector<Range> Statistics::channel_ranges() const {
  std::vector<Range> ranges;
  ranges.reserve(channels.size());
  for (const Moments& channel : channels) ranges.push_back(channel.range().value_or(Range{}));
  return ranges;
}

}  // namespace weft::quant
