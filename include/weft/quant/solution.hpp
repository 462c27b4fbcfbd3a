#pragma once

#include <map>
#include <vector>

#include "weft/quant/calibration.hpp"
#include "weft/quant/constraint_graph.hpp"

namespace weft::quant {

/// A graph's anchors, and after `solve` their types.
struct Solution {
  struct Node {
    /// `no_id` where there is none: on a value that is not float, and between a matmul and its bias.
    std::vector<Id> operands;
    Id result = no_id;
    /// The matmul whose bias it adds, or else itself. The two are one operator.
    ValueId leader = no_value;
    /// Whether its one user is a bias, relu or clamp that becomes part of it, so that its own result is never stored.
    bool is_merged = false;
    bool is_overridden = false;
    /// See `Configuration::only_between_integers`.
    bool needs_integer_neighbours = false;
  };

  ConstraintGraph constraints;
  std::vector<Node> nodes;
  /// By operand anchor. See `Configuration::correct_biases`.
  std::map<Id, AnyConstant> corrected_biases = {};
};

/// Builds the constraint graph and propagates it. Where a bias would not fit, its channel's weight scale then grows.
Solution solve(const Graph& graph, const Calibration& calibration, const Configuration& configuration = {});

}  // namespace weft::quant
