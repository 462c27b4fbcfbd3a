#pragma once

#include <span>
#include <string_view>

#include "weft/graph/operations/composite_builder.hpp"

// "recurrence" runs one direction of an RNN, GRU or LSTM, with the gates in ONNX's order. Its operands are the inputs'
// share of the gates [steps, batch, gates * H], the weights [gates * H, H], the first states [batch, H], the lengths
// [batch] if "has_lengths", and perhaps an LSTM's peepholes [3 * H] or the bias [H] inside the reset of a GRU that
// "resets_late". Its result [states + steps, batch, H] holds the last states and then the output of each step.

namespace weft::detail {

struct RecurrentCell {
  std::string_view name;
  Index gates, states;
  /// The usual ones.
  std::span<const std::string_view> activations;
};

struct GateActivation {
  std::string_view name;
  /// How many of alpha and beta it takes, and their defaults.
  int parameters;
  double alpha, beta;
  compose::Value (*apply)(compose::Value x, double alpha, double beta);
};

/// Each throws if there is none of that name.
const RecurrentCell& recurrent_cell(std::string_view name);
const GateActivation& gate_activation(std::string_view name);

}  // namespace weft::detail
