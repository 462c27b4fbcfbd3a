#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "weft/graph/graph.hpp"
#include "weft/graph/operation.hpp"
#include "weft/io/text.hpp"

namespace weft {
namespace detail::graph_checks {

/// A late attribute's value, of the same kind as its default.
inline Attribute attribute_from(const GraphNode& node, const std::string& name, const Attribute& like,
                                const AnyConstant& constant) {
  if (std::holds_alternative<Integers>(like.value)) return integers_of(constant);
  if (std::holds_alternative<Reals>(like.value)) return reals_of(constant);
  if (constant.size() != 1) fail(node.op, name, " must be one number, but has shape ", constant.shape());
  if (std::holds_alternative<double>(like.value)) return reals_of(constant)[0];
  if (std::holds_alternative<bool>(like.value)) return reals_of(constant)[0] != 0;
  return integers_of(constant)[0];
}

inline void bind_constant_attributes(const Graph& graph, GraphNode& node, const Attributes& defaults) {
  const std::size_t first = node.operands().size();
  for (std::size_t place = node.late.size(); place-- > 0;) {
    const std::string name = node.late[place];
    const Attribute* like = defaults.find(name);
    if (like == nullptr || std::holds_alternative<std::string>(like->value) || node.attributes.has(name) ||
        std::count(node.late.begin(), node.late.end(), name) > 1) {
      fail(node.op, "attribute '", name, "' cannot be computed by another node");
    }
    const GraphNode& source = graph[node.inputs[first + place]];
    if (source.result.rank() > 1) fail(node.op, name, " must be a number or a list, not ", source.result);
    if (source.op != "const") continue;
    node.attributes.set(name, attribute_from(node, name, *like, source.value));
    node.late.erase(node.late.begin() + static_cast<std::ptrdiff_t>(place));
    node.inputs.erase(node.inputs.begin() + static_cast<std::ptrdiff_t>(first + place));
  }
}

inline void complete_attributes(GraphNode& node, const Attributes& defaults) {
  for (const auto& [name, attribute] : node.attributes) {
    if (name != "unsigned" && !defaults.has(name)) fail(node.op, "there is no attribute '", name, "'");
  }
  for (const auto& [name, like] : defaults) {
    const Attribute* given = node.attributes.find(name);
    if (given == nullptr) {
      if (std::find(node.late.begin(), node.late.end(), name) == node.late.end()) node.attributes.set(name, like);
    } else if (std::holds_alternative<double>(like.value) && std::holds_alternative<Index>(given->value)) {
      node.attributes.set(name, static_cast<double>(std::get<Index>(given->value)));
    } else if (given->value.index() != like.value.index()) {
      fail(node.op, "attribute '", name, "' must be ", kind_of(like), ", but is ", kind_of(*given), ": ", *given);
    }
  }
}

/// Such as "2", "2 to 3" or "1 or more".
inline std::string operand_counts(const Operation& operation) {
  std::string least = std::to_string(operation.least_operands);
  if (operation.most_operands == operation.least_operands) return least;
  return least + (operation.most_operands >= no_value ? " or more" : " to " + std::to_string(operation.most_operands));
}

inline void check_type(std::string_view where, const ValueType& type) {
  if (type.type >= DType::invalid) fail(where, "the element type is not valid");
  check_size(where, type.shape, sizeof(double));
}

inline ValueType refined(const GraphNode& node, ValueType inferred) {
  const ValueType& declared = node.result;
  if (declared.type == DType::invalid) return inferred;
  if (declared.type != inferred.type || !may_equal(declared.shape, inferred.shape)) {
    fail(node.op, "the result is ", inferred, ", but is declared as ", declared);
  }
  for (std::size_t axis = 0; axis < inferred.rank(); ++axis) {
    if (inferred.shape[axis] == dyn) inferred.shape[axis] = declared.shape[axis];
  }
  return inferred;
}

template <class T>
std::vector<T> converted_values(const AnyConstant& constant) {
  std::vector<T> values(static_cast<std::size_t>(constant.size()));
  convert_elements<T>(constant.elements(), reinterpret_cast<std::byte*>(values.data()));
  return values;
}

}  // namespace detail::graph_checks

std::vector<ValueType> detail::read_types(const Graph& graph, const GraphNode& node) {
  std::vector<ValueType> types;
  types.reserve(node.inputs.size());
  for (const ValueId operand : node.operands()) types.push_back(graph.type_of(operand));
  if (!node.attributes.has("unsigned")) return types;
  for (const Index position : node.attributes.integers("unsigned")) {
    if (position < 0 || position >= std::ssize(types)) fail(node.op, "'unsigned' names operand ", position);
    DType& type = types[static_cast<std::size_t>(position)].type;
    type = as_unsigned(type);
  }
  return types;
}

std::string to_string(const ValueType& type) {
  std::string text = std::string(to_string(type.type)) + "[";
  for (std::size_t axis = 0; axis < type.rank(); ++axis) {
    text.append(axis > 0 ? ", " : "").append(type.shape[axis] == dyn ? "?" : std::to_string(type.shape[axis]));
  }
  return text + "]";
}

ValueId Graph::append(GraphNode node) {
  if (nodes_.size() >= no_value) detail::fail("Graph", "too many nodes");
  nodes_.push_back(std::move(node));
  return static_cast<ValueId>(nodes_.size() - 1);
}

ValueId Graph::add_input(std::string name, const ValueType& type, bool is_unsigned) {
  detail::graph_checks::check_type("Graph", type);
  if (!input_places_.emplace(name, inputs_.size()).second) detail::fail("Graph", "two inputs are named '", name, "'");
  const ValueId id = append({.op = "input", .result = type, .name = name});
  inputs_.push_back({std::move(name), id, is_unsigned});
  return id;
}

ValueId Graph::add_constant(AnyConstant value, std::string name) {
  const ValueType type = {value.dtype(), value.shape()};
  return append({.op = "const", .result = type, .value = std::move(value), .name = std::move(name)});
}

ValueId Graph::add_scalar(DType type, double value) {
  detail::AnyElements scalar = detail::uninitialized_elements(type, {});
  visit_dtype(type, [&]<class T>(T /*tag*/) { detail::convert_run(&value, reinterpret_cast<T*>(scalar.data), 1); });
  return add_constant(AnyConstant(std::move(scalar)));
}

ValueId Graph::add_integers(std::span<const Index> values) {
  return add_constant(AnyConstant(detail::copied_elements(values.data(), DType::int64, {values.size()})));
}

ValueId Graph::add_cast(ValueId value, DType type) {
  return value < size() && type_of(value).type == type ? value : add("cast", {value}, {{"to", type}});
}

ValueId Graph::add(std::string_view op, std::vector<ValueId> operands, Attributes attributes) {
  return add({.op = std::string(op), .inputs = std::move(operands), .attributes = std::move(attributes)});
}

ValueId Graph::add(GraphNode node) {
  using namespace detail::graph_checks;
  const detail::Operation& operation = detail::operation_named(node.op);
  for (const ValueId input : node.inputs) {
    if (input >= size()) detail::fail(node.op, "input ", input, " is not an earlier node");
  }
  const std::size_t count = node.inputs.size() - std::min(node.late.size(), node.inputs.size());
  if (node.late.size() > node.inputs.size() || count < operation.least_operands || count > operation.most_operands) {
    detail::fail(node.op, "cannot take ", count, " operands; it needs ", operand_counts(operation));
  }
  const Attributes defaults = operation.defaults == nullptr ? Attributes{} : operation.defaults();
  bind_constant_attributes(*this, node, defaults);
  complete_attributes(node, defaults);

  const bool is_signless = node.attributes.has("unsigned");
  const std::vector<ValueType> given = detail::read_types(*this, node);
  std::vector<ValueType> types = given;
  for (std::size_t position = 0; operation.operand_type != nullptr && position < count; ++position) {
    const DType common = types[position].type = operation.operand_type(given, position);
    if (common == DType::invalid || (is_signless && common != given[position].type)) {
      detail::fail(node.op, "operands ", given.front(), " and ", given.back(), " have no common type");
    }
  }
  if (node.late.empty()) {
    ValueType inferred = operation.infer(node.attributes, types);
    if (is_signless) inferred.type = as_signed(inferred.type);
    node.result = refined(node, inferred);
  } else if (node.result.type == DType::invalid) {
    detail::fail(node.op, "the result must be declared, since '", node.late[0], "' is computed by another node");
  }
  check_type(node.op, node.result);
  for (std::size_t position = 0; !is_signless && position < count; ++position) {
    node.inputs[position] = add_cast(node.inputs[position], types[position].type);
  }
  return append(std::move(node));
}

void Graph::add_output(std::string name, ValueId value, bool is_unsigned) {
  if (value >= size()) detail::fail("Graph", "output '", name, "' is not a node");
  if (!output_places_.emplace(name, outputs_.size()).second)
    detail::fail("Graph", "two outputs are named '", name, "'");
  outputs_.push_back({std::move(name), value, is_unsigned});
}

ValueType Graph::type_of(const Port& port) const {
  const ValueType& stored = type_of(port.value);
  return {port.is_unsigned ? as_unsigned(stored.type) : stored.type, stored.shape};
}

std::string describe(const Graph& graph, ValueId id) {
  const GraphNode& node = graph[id];
  return "node " + std::to_string(id) + " (" + node.op +
         (node.name.empty() ? "" : " \"" + detail::printable(node.name) + "\"") + ")";
}

void check_input(std::string_view where, const Graph& graph, const Port& input, const ValueType& given) {
  const ValueType wanted = graph.type_of(input);
  if (given.type != wanted.type || !detail::may_equal(given.shape, wanted.shape)) {
    detail::fail(where, "input '", detail::printable(input.name), "' must be ", wanted, ", but is ", given);
  }
}

std::vector<std::uint32_t> count_uses(const Graph& graph) {
  std::vector<std::uint32_t> uses(graph.size());
  for (const GraphNode& node : graph.nodes()) {
    for (const ValueId input : node.inputs) ++uses[input];
  }
  for (const Port& output : graph.outputs()) ++uses[output.value];
  return uses;
}

Integers integers_of(const AnyConstant& constant) { return detail::graph_checks::converted_values<Index>(constant); }
Reals reals_of(const AnyConstant& constant) { return detail::graph_checks::converted_values<double>(constant); }

}  // namespace weft
