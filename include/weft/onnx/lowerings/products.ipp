#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "weft/graph/operations/composite_recurrent.hpp"
#include "weft/onnx/call.hpp"

namespace weft::detail::onnx {
namespace product_ops {

inline Value matmul(Call& call) { return call[0].with("matmul", call[1]); }

/// Gemm's C, which broadcasts to the product but must not make it larger.
inline Value addend(Value c, Value product) {
  if (!may_stretch(c.shape(), product.shape())) refuse("C ", c.result(), " does not broadcast to ", product.result());
  for (Index axis = -c.rank(); axis < 0; ++axis) {
    if (c.extent(axis) == 1) continue;
    const Value extent = extent_of(c, axis);
    const Value fits =
        extent.with("equal", extent_of(product, axis)).with("logical_or", extent.with("equal", one(c, 1)));
    c = required(c, fits, "C does not broadcast to the product");
  }
  return c;
}

inline Value gemm(Call& call) {
  call.require_one_type();
  const double alpha = call.real("alpha", 1), beta = call.real("beta", 1);
  // A term of 16-bit floats may overflow before it is scaled.
  const DType type = alpha == 1 && beta == 1 ? call[0].type() : computed_in(call[0].type());
  const auto matrix = [&](std::size_t place, std::string_view transposed) {
    const Value given = call.of_rank(place, 2, 2).cast(type);
    return call.flag(transposed) ? given.permute({1, 0}) : given;
  };
  const auto scaled = [](Value x, double factor) {
    return factor == 1 ? x : (is_floating(x.type()) ? x : x.cast(DType::float64)) * factor;
  };
  const Value product = scaled(matrix(0, "transA").with("matmul", matrix(1, "transB")), alpha);
  if (!call.optional(2) || beta == 0) return product.cast(call[0].type());
  return (product + scaled(addend(call[2], product).cast(type), beta)).cast(call[0].type());
}

inline Value einsum(Call& call) { return make("einsum", call.inputs(), {{"equation", call.text("equation")}}); }

/// The activations of all directions, each with an alpha and a beta. ONNX lists those only for the ones that take them.
inline std::vector<Attributes> activations_of(Call& call, const RecurrentCell& cell, Index directions) {
  Names names = call.texts("activations");
  const Reals alphas = call.reals("activation_alpha"), betas = call.reals("activation_beta");
  const std::size_t each = cell.activations.size(), count = each * static_cast<std::size_t>(directions);
  // The default of RNN lists both directions even where there is one.
  if (each == 1 && count == 1 && names.size() == 2 && names[0] == names[1]) names.pop_back();
  if (!names.empty() && names.size() != count) refuse("it needs ", count, " activations, but has ", names.size());
  std::size_t next_alpha = 0, next_beta = 0;
  std::vector<Attributes> all;
  for (std::size_t first = 0; first < count; first += each) {
    std::string text;
    Reals parameters;
    for (std::size_t place = 0; place < each; ++place) {
      const GateActivation& activation =
          gate_activation(names.empty() ? cell.activations[place] : names[first + place]);
      text.append(place > 0 ? " " : "").append(activation.name);
      parameters.push_back(activation.parameters > 0 && next_alpha < alphas.size() ? alphas[next_alpha++]
                                                                                   : activation.alpha);
      parameters.push_back(activation.parameters > 1 && next_beta < betas.size() ? betas[next_beta++]
                                                                                 : activation.beta);
    }
    all.push_back({{"activations", text}, {"parameters", parameters}});
  }
  if (next_alpha < alphas.size() || next_beta < betas.size())
    refuse("it has an alpha or beta that no activation takes");
  return all;
}

/// Each direction is one matmul for the inputs of all steps, and then a "recurrence".
inline Value recurrent(Call& call) {
  const RecurrentCell& cell = recurrent_cell(call.target);
  const bool batch_first = call.flag("layout");
  const auto time_first = [&](Value x) { return x && batch_first ? x.swap_axes(0, 1) : x; };
  const Value x = time_first(call.of_rank(0, 3, 3)), w = call.of_rank(1, 3, 3), r = call.of_rank(2, 3, 3);
  const std::string_view direction = call.text("direction", "forward");
  const Index directions = direction == "bidirectional" ? 2 : 1;
  const Index hidden = call.integer("hidden_size", r.extent(2));
  if (hidden < 1 || hidden > INT32_MAX) refuse("hidden_size must be known and positive");
  const Index width = cell.gates * hidden;
  // An optional input is zeros if it is left out.
  const auto of_direction = [&](Value given, Index number, const Dims& shape) {
    if (!given)
      return filled(x.number(0), shape.size() == 2 ? call.folder.integers({shape[1]})
                                                   : concatenated({extent_of(x, 1), one(x, hidden)}));
    if (!may_equal(given.shape(), shape)) refuse("an input ", given.result(), " must have shape ", shape);
    return given.at(0, number);
  };
  std::vector<Attributes> options = activations_of(call, cell, directions);
  const Dims state = {directions, x.extent(1), hidden};
  std::vector<Value> results;
  for (Index number = 0; number < directions; ++number) {
    Attributes& attributes = options[static_cast<std::size_t>(number)];
    attributes.set("cell", cell.name);
    attributes.set("reverse", direction == "reverse" || number == 1);
    attributes.set("clip", call.has("clip") ? Reals{call.real("clip")} : Reals{});
    attributes.set("coupled", call.flag("input_forget"));
    const bool resets_late = call.flag("linear_before_reset");
    attributes.set("resets_late", resets_late);
    attributes.set("has_lengths", !!call.optional(4));

    Value inputs = x.with("matmul", of_direction(w, number, {directions, width, x.extent(2)}).permute({1, 0}));
    const Value biases = of_direction(call.optional(3), number, {directions, 2 * width});
    Value early = biases.slice(0, width, 2 * width), extra;
    if (resets_late) {
      extra = early.slice(0, 2 * hidden, width);
      early = padded(early.slice(0, 0, 2 * hidden), call.folder.integers({0, hidden}), x.number(0));
    }
    if (call.optional(3)) inputs = inputs + (biases.slice(0, 0, width) + early);
    if (call.optional(7)) extra = of_direction(call[7], number, {directions, 3 * hidden});
    results.push_back(make("recurrence",
                           {inputs, of_direction(r, number, {directions, width, hidden}),
                            of_direction(time_first(call.optional(5)), number, state),
                            cell.states > 1 ? of_direction(time_first(call.optional(6)), number, state) : Value(),
                            call.optional(4), extra},
                           attributes));
  }
  const auto joined = [&](Index start, Index stop) {
    std::vector<Value> parts;
    parts.reserve(results.size());
    for (const Value result : results) parts.push_back(result.slice(0, start, stop).unsqueeze({1}));
    return concatenated(parts, 1);
  };
  for (Index number = 0; number < cell.states; ++number) {
    call.give(static_cast<std::size_t>(1 + number), time_first(joined(number, number + 1).squeeze({0})));
  }
  const Value sequence = joined(cell.states, INT64_MAX);
  return batch_first ? sequence.permute({2, 0, 1, 3}) : sequence;
}

#define WEFT_RECURRING                                                                                          \
  "activation_alpha activation_beta activations=Relu|Tanh|Sigmoid|Affine|LeakyRelu|ThresholdedRelu|ScaledTanh|" \
  "HardSigmoid|Elu|Softsign|Softplus clip direction=forward|reverse|bidirectional hidden_size layout"
inline constexpr std::string_view rnn_attributes = WEFT_RECURRING,
                                  gru_attributes = WEFT_RECURRING " linear_before_reset",
                                  lstm_attributes = WEFT_RECURRING " input_forget";
#undef WEFT_RECURRING

}  // namespace product_ops

std::span<const Lowering> product_lowerings() {
  using namespace product_ops;
  static constexpr Lowering table[] = {
      {"Einsum", 1, any_number, einsum, "equation", "", "at most 32 inputs"},
      {"GRU", 3, 6, recurrent, gru_attributes, "gru", "at most 16384 steps"},
      {"Gemm", 2, 3, gemm, "alpha beta transA transB"},
      {"LSTM", 3, 8, recurrent, lstm_attributes, "lstm", "at most 16384 steps"},
      {"MatMul", 2, 2, matmul},
      {"RNN", 3, 6, recurrent, rnn_attributes, "rnn", "at most 16384 steps"},
  };
  return table;
}

}  // namespace weft::detail::onnx
