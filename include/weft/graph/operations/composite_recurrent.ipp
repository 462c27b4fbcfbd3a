#pragma once

#include <cstddef>
#include <vector>

#include "weft/graph/operations/composite_recurrent.hpp"
#include "weft/graph/operations/rules.hpp"

namespace weft::detail {
namespace recurrence_rules {

using compose::Value;

/// Every step becomes nodes of its own.
inline constexpr Index most_steps = 16384;

inline constexpr std::string_view usual[] = {"Sigmoid", "Tanh", "Tanh"};
inline constexpr RecurrentCell cells[] = {
    {"rnn", 1, 1, {usual + 1, 1}}, {"gru", 3, 1, {usual, 2}}, {"lstm", 4, 2, usual}};

inline constexpr GateActivation activations[] = {
    {"Relu", 0, 0, 0, [](Value x, double, double) { return x.apply("relu"); }},
    {"Tanh", 0, 0, 0, [](Value x, double, double) { return x.apply("tanh"); }},
    {"Sigmoid", 0, 0, 0, [](Value x, double, double) { return x.apply("sigmoid"); }},
    {"Affine", 2, 1, 0, [](Value x, double a, double b) { return x * a + b; }},
    {"LeakyRelu", 1, 0.01, 0, [](Value x, double a, double) { return x.with("leaky_relu", x.number(a)); }},
    {"ThresholdedRelu", 1, 1, 0, [](Value x, double a, double) { return choose(x > a, x, x.number(0)); }},
    {"ScaledTanh", 2, 1, 1, [](Value x, double a, double b) { return (x * b).apply("tanh") * a; }},
    {"HardSigmoid", 2, 0.2, 0.5, [](Value x, double a, double b) { return (x * a + b).clamp(0, 1); }},
    {"Elu", 1, 1, 0,
     [](Value x, double a, double) {
       return x.apply("elu", {{"alpha", a}});
     }},
    {"Softsign", 0, 0, 0, [](Value x, double, double) { return x / (x.apply("abs") + 1); }},
    {"Softplus", 0, 0, 0, [](Value x, double, double) { return x.apply("softplus"); }}};

inline std::vector<const GateActivation*> activations_in(const Attributes& attributes) {
  std::vector<const GateActivation*> found;
  for (std::string_view rest = attributes.text("activations"); !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find(' '));
    found.push_back(&gate_activation(name));
    rest.remove_prefix(name.size() < rest.size() ? name.size() + 1 : name.size());
  }
  const std::size_t count = recurrent_cell(attributes.text("cell")).activations.size();
  if (found.size() != count || attributes.reals("parameters").size() != 2 * count) {
    fail("recurrence", "the cell needs ", count, " activations, each with two parameters");
  }
  return found;
}

inline ValueType infer(const Attributes& attributes, Types operands) {
  const RecurrentCell& cell = recurrent_cell(attributes.text("cell"));
  activations_in(attributes);
  const ValueType& inputs = operands[0];
  require_floating("recurrence", inputs);
  require_rank("recurrence", "the input", inputs, 3);
  require_rank("recurrence", "the weight", operands[1], 2);
  const Index steps = inputs.shape[0], batch = inputs.shape[1], hidden = operands[1].shape[1];
  if (steps > most_steps) fail("recurrence", steps, " steps are more than the limit of ", most_steps);
  const auto times = [&](Index factor) { return hidden == dyn ? dyn : factor * hidden; };
  std::vector<ValueType> wanted = {{inputs.type, {steps, batch, times(cell.gates)}},
                                   {inputs.type, {times(cell.gates), hidden}}};
  wanted.insert(wanted.end(), static_cast<std::size_t>(cell.states), {inputs.type, {batch, hidden}});
  if (attributes.flag("has_lengths")) wanted.push_back({DType::int32, {batch}});
  if (cell.name == "gru" && attributes.flag("resets_late")) wanted.push_back({inputs.type, {hidden}});
  if (cell.name == "lstm" && operands.size() > wanted.size()) wanted.push_back({inputs.type, {times(3)}});
  if (operands.size() != wanted.size()) fail("recurrence", "needs ", wanted.size(), " operands, not ", operands.size());
  for (std::size_t place = 0; place < wanted.size(); ++place) {
    if (operands[place].type != wanted[place].type || !may_equal(operands[place].shape, wanted[place].shape)) {
      fail("recurrence", "operand ", place, " must be ", wanted[place], ", not ", operands[place]);
    }
  }
  return {inputs.type, {steps == dyn ? dyn : cell.states + steps, batch, hidden}};
}

/// One step of a cell. The first state is the output.
class Stepper {
 public:
  Stepper(const Attributes& attributes, Value weights, Value extra)
      : attributes_(attributes),
        activations_(activations_in(attributes)),
        hidden_(weights.extent(1)),
        weights_(weights.permute({1, 0})),
        extra_(extra) {}

  std::vector<Value> operator()(Value input, const std::vector<Value>& states) const {
    const std::string& cell = attributes_.text("cell");
    if (cell == "gru") return {gru(input, states[0])};
    const Value gates = states[0].with("matmul", weights_) + input;
    if (cell == "lstm") return lstm(gates, states[1]);
    return {gate(0, gates)};
  }

 private:
  Value part(Value x, Index first, Index count = 1) const {
    return x.slice(-1, first * hidden_, (first + count) * hidden_);
  }

  Value activated(std::size_t number, Value x) const {
    const Reals& parameters = attributes_.reals("parameters");
    return activations_[number]->apply(x, parameters[2 * number], parameters[2 * number + 1]);
  }

  Value gate(std::size_t number, Value x) const {
    const Reals& clip = attributes_.reals("clip");
    return activated(number, clip.empty() ? x : x.clamp(-clip[0], clip[0]));
  }

  Value gru(Value input, Value state) const {
    const bool resets_late = attributes_.flag("resets_late");
    const Value products = state.with("matmul", resets_late ? weights_ : part(weights_, 0, 2));
    const Value update = gate(0, part(products, 0) + part(input, 0)),
                reset = gate(0, part(products, 1) + part(input, 1));
    const Value recalled =
        resets_late ? reset * (part(products, 2) + extra_) : (reset * state).with("matmul", part(weights_, 2));
    return (update.number(1) - update) * gate(1, recalled + part(input, 2)) + update * state;
  }

  std::vector<Value> lstm(Value gates, Value memory) const {
    const auto peeping = [&](Index number, Value seen) {
      return gate(0, extra_ ? part(gates, number) + part(extra_, number) * seen : part(gates, number));
    };
    const Value admit = peeping(0, memory);
    const Value keep = attributes_.flag("coupled") ? admit.number(1) - admit : peeping(2, memory);
    const Value next = keep * memory + admit * gate(1, part(gates, 3));
    return {peeping(1, next) * activated(2, next), next};
  }

  const Attributes& attributes_;
  std::vector<const GateActivation*> activations_;
  Index hidden_;
  Value weights_, extra_;
};

/// The lengths as a column. Looking them up refuses those that are negative or longer than the input.
inline Value checked_lengths(Value lengths, Index steps) {
  const Value allowed = lengths.builder().integers(compose::counting(0, steps + 1)).cast(lengths.type());
  return allowed.unsqueeze({1}).with("embedding", lengths);
}

inline ValueId expand(Graph& graph, const Attributes& attributes, std::span<const ValueId> given) {
  compose::Builder builder(graph);
  std::vector<Value> operands;
  for (const ValueId operand : given) operands.push_back(builder[operand]);
  const auto count = static_cast<std::size_t>(recurrent_cell(attributes.text("cell")).states);
  std::vector<Value> states(operands.begin() + 2, operands.begin() + 2 + static_cast<std::ptrdiff_t>(count));
  const Index steps = operands[0].extent(0);
  const Value lengths = attributes.flag("has_lengths") ? checked_lengths(operands[2 + count], steps) : Value();
  const Stepper step(attributes, operands[1], operands.size() > (lengths ? 3 : 2) + count ? operands.back() : Value());

  std::vector<Value> parts(count + static_cast<std::size_t>(steps));
  for (Index done = 0; done < steps; ++done) {
    const Index time = attributes.flag("reverse") ? steps - 1 - done : done;
    std::vector<Value> next = step(operands[0].at(0, time), states);
    Value output = next[0];
    if (lengths) {
      // Beyond its length a sequence keeps its states and gives zeros.
      const Value is_running = lengths > static_cast<double>(time);
      output = choose(is_running, output, output.number(0));
      for (std::size_t state = 0; state < count; ++state) next[state] = choose(is_running, next[state], states[state]);
    }
    parts[count + static_cast<std::size_t>(time)] = output.unsqueeze({0});
    states = next;
  }
  for (std::size_t state = 0; state < count; ++state) parts[state] = states[state].unsqueeze({0});
  return concatenated(parts).id();
}

}  // namespace recurrence_rules

const RecurrentCell& recurrent_cell(std::string_view name) {
  for (const RecurrentCell& cell : recurrence_rules::cells) {
    if (cell.name == name) return cell;
  }
  fail("recurrence", "there is no cell '", name, "'");
}

const GateActivation& gate_activation(std::string_view name) {
  for (const GateActivation& activation : recurrence_rules::activations) {
    if (activation.name == name) return activation;
  }
  fail("recurrence", "there is no activation '", name, "'");
}

void add_recurrence_operation(OperationList& list) {
  list.push_back({.name = "recurrence",
                  .code = "Recurrence",
                  .role = Role::composite,
                  .least_operands = 3,
                  .most_operands = 6,
                  .defaults =
                      [] {
                        return Attributes{{"cell", "rnn"},    {"activations", "Tanh"}, {"parameters", Reals{0, 0}},
                                          {"clip", Reals{}},  {"reverse", false},      {"has_lengths", false},
                                          {"coupled", false}, {"resets_late", false}};
                      },
                  .infer = recurrence_rules::infer,
                  .expand = recurrence_rules::expand});
}

}  // namespace weft::detail
