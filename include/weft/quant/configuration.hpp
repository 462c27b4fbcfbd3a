#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "weft/quant/constraint_graph.hpp"

namespace weft::quant {

/// One operator's anchors, as its handler gets them: each expressed-only, and coupled to the other ends of its value.
struct Anchors {
  const Graph& graph;
  const GraphNode& node;
  ConstraintGraph& constraints;
  /// `no_id` for an operand that is not float. A constant that is added to a matmul is its third operand.
  std::vector<Id> operands;
  Id result;

  /// Gives all of them this rule, and one scale for the whole tensor.
  void set_rule(Rule rule);
  /// Gives all of them one type.
  void couple();
  /// Null unless the operand is a constant.
  const AnyConstant* constant(std::size_t position) const;
};

using Handler = std::function<void(Anchors&)>;

/// What the user decides for one value. A range or parameters beat all that is measured.
struct Override {
  /// The name of an input, output or node, or a node of `prepare(graph)`.
  std::variant<std::string, ValueId> value;
  std::optional<Range> range = {};
  std::optional<Parameters> parameters = {};
  /// Bit `i` rules out candidate `i`. With all ruled out the value stays float, and so do the operators around it.
  std::uint32_t disabled = 0;
};

struct ConfigurationOptions {
  /// Stores activations as uint8 in place of int8.
  bool unsigned_activations = false;
  /// Gives the operands and the result of each add and subtract one type.
  bool couple_add = false;
};

/// What a device can run in integers.
struct Configuration {
  /// weft's own kernels.
  Configuration(const ConfigurationOptions& options = {});

  /// In order of preference.
  std::vector<Candidate> candidates;
  /// By operator. One that has none stays float.
  std::map<std::string, Handler, std::less<>> handlers;
  /// The operators whose operands and results are measured.
  std::set<std::string, std::less<>> needs_statistics;
  /// The operators that gain too little to be worth a conversion. Each stays float if an operand comes from a float
  /// operator, or if only float operators use its result.
  std::set<std::string, std::less<>> only_between_integers;
  std::vector<Override> overrides;
  /// For a value that was not measured, or had no finite sample.
  std::optional<Range> default_range;
  /// Takes the mean error that the rounded weights cause on the samples off each bias.
  bool correct_biases = true;

  /// Sets an operator's handler, and has its values measured.
  void handle(std::string_view op, Handler handler);
};

}  // namespace weft::quant
