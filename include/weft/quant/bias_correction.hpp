#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "weft/graph/graph.hpp"
#include "weft/quant/quantized_type.hpp"
#include "weft/quant/statistics.hpp"

// Rounding a product's weights shifts the mean of each output channel, since its inputs are not zero on average. The
// bias can take that shift back, at no cost when the model runs.

namespace weft::detail {

/// The axis of the first operand along which a convolution, or a matmul by a matrix, sums with constant weights.
std::optional<std::size_t> summed_axis(const Graph& graph, const GraphNode& node);

/// For such a node. `inputs` has the moments along that axis. A convolution's padding is not allowed for.
AnyConstant corrected_bias(const Graph& graph, const GraphNode& node, const quant::QuantizedType& weight_type,
                           std::span<const quant::Moments> inputs, const AnyConstant& bias);

}  // namespace weft::detail
