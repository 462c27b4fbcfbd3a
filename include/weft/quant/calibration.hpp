#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "weft/quant/configuration.hpp"
#include "weft/quant/statistics.hpp"

namespace weft::quant {

/// A value for each input of a graph, by name.
using Batch = std::map<std::string, AnyConstant, std::less<>>;

/// Gets the number of batches that are done, and of all.
using Progress = std::function<void(std::size_t done, std::size_t total)>;

enum class Method : std::uint8_t {
  min_max,    ///< covers every sample
  histogram,  ///< clips outliers where that lowers the squared error
};

/// The statistics of each node. Those that the configuration does not need stay empty.
struct Calibration {
  std::vector<Statistics> values;
  Method method = Method::min_max;
};

/// Refuses batches that are missing, misshapen or hold no finite number.
void check_samples(const Graph& graph, std::span<const Batch> batches);

/// Checks the batches, and runs them through the graph.
Calibration calibrate(const Graph& graph, std::span<const Batch> batches, const Configuration& configuration = {},
                      Method method = Method::min_max, const Progress& progress = {});

/// Batch `number` in the order of the graph's inputs, once it is checked against them.
std::vector<AnyConstant> inputs_from(const Graph& graph, std::span<const Batch> batches, std::size_t number);

}  // namespace weft::quant
