#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "weft/graph/graph.hpp"

// Arithmetic on constants, by the executor's own kernels.

namespace weft::detail::graph_passes {

AnyConstant compute(std::string_view op, const std::vector<AnyConstant>& operands, Attributes attributes = {});

/// `constant` itself if it has that type.
AnyConstant converted(const AnyConstant& constant, DType type);

/// Shares the elements.
AnyConstant reshaped(const AnyConstant& constant, const Dims& shape);

AnyConstant constant_of(const Reals& values, DType type, const Dims& shape);

/// The result of a node whose inputs are all "const".
AnyConstant evaluate_on_constants(const Graph& graph, const GraphNode& node);

bool has_only_constant_inputs(const Graph& graph, const GraphNode& node);
/// Whether a pass may evaluate it: it has no side effects, and calls no function that this program has not registered.
bool can_run_early(const Graph& graph, const GraphNode& node);

/// Whether it has elements, and they all have the same bits.
bool is_splat(const AnyConstant& constant);

/// Exporters and the quantizer spell a bias or a pad value with quantize and dequantize.
enum class Through { views_and_casts, quantization_too };

/// Whether a value is a floating constant, perhaps behind a few nodes.
bool is_float_constant(const Graph& graph, ValueId id, Through through = Through::views_and_casts);
/// The elements of such a value.
AnyConstant float_constant(const Graph& graph, ValueId id);

/// The number, if it is such a value with one element.
std::optional<double> float_scalar(const Graph& graph, ValueId id);

}  // namespace weft::detail::graph_passes
