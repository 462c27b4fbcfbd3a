#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "weft/graph/graph.hpp"

namespace weft::quant {

/// An error is the root of the squared differences from the float model over that of its squared values. It is known
/// only if there were samples.
struct Report {
  struct Layer {
    ValueId node;  ///< in `prepare(graph)`
    std::string op, name;
    bool is_quantized;
    /// Its operands' types, or why it stays float.
    std::string remark;
    /// Of its result, with all that the layers before it have added.
    std::optional<double> error = {};
  };
  struct Output {
    std::string name;
    double error;
  };

  std::vector<Layer> layers;
  std::vector<Output> outputs;
  /// Of the constants.
  std::size_t bytes_before = 0, bytes_after = 0;
};

/// The quantized layers one by one, the others by operator and reason, and then the outputs and the size.
std::string to_string(const Report& report);

}  // namespace weft::quant
