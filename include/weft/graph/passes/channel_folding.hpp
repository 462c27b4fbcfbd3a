#pragma once

#include <cstddef>
#include <string_view>

#include "weft/graph/graph.hpp"

// Moves a scale and a shift for each channel into the weights and the bias of the convolution or matmul before them.

namespace weft::detail::graph_passes {

/// A value as `product * scale + shift`, where the product is its producer's result without any bias.
struct ChannelMap {
  std::size_t axis;
  Reals scale, shift;

  /// Each takes in a node that uses the value once. False if it is not such a node, or its parameters are not constant.
  bool follow_batch_norm(const Graph& graph, const GraphNode& node, ValueId value);
  /// For add, subtract, multiply and divide.
  bool follow_arithmetic(const Graph& graph, const GraphNode& node, ValueId value);
};

enum class Link {
  none,     ///< the chain ends before this node
  through,  ///< it is folded only if a later node is
  folds,
};

/// Follows the chain of only users after each producer with constant floating weights, and folds it up to its last
/// link that `folds`.
bool fold_into_producers(std::string_view pass, Graph& graph, bool with_matmul,
                         Link (*follow)(ChannelMap& map, const Graph& graph, const GraphNode& node, ValueId value));

}  // namespace weft::detail::graph_passes
