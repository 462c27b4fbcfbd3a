#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "weft/graph/operations/composite_builder.hpp"

namespace weft::detail::compose {

Value Builder::add(GraphNode node) { return (*this)[graph.add(std::move(node))]; }

Value Builder::reals(DType type, const Reals& values) {
  AnyConstant list(copied_elements(values.data(), DType::float64, {values.size()}));
  return (*this)[graph.add_constant(std::move(list))].cast(type);
}

Value make(std::string_view op, const std::vector<Value>& operands, Attributes attributes) {
  GraphNode node{.op = std::string(op), .attributes = std::move(attributes)};
  for (const Value operand : operands) {
    if (operand) node.inputs.push_back(operand.id());
  }
  return operands.front().builder().add(std::move(node));
}

Value concatenated(const std::vector<Value>& parts, Index axis) {
  return parts.size() == 1 ? parts[0] : make("concat", parts, {{"axis", axis}});
}

Integers counting(Index first, Index last) {
  Integers numbers;
  for (Index number = first; number < last; ++number) numbers.push_back(number);
  return numbers;
}

ValueType Value::result() const { return builder_->graph.type_of(id_); }
DType Value::type() const { return result().type; }
Dims Value::shape() const { return result().shape; }
Index Value::rank() const { return static_cast<Index>(result().rank()); }
Index Value::axis(Index given) const { return static_cast<Index>(checked_axis("Graph", given, result().rank())); }
Index Value::extent(Index given) const { return shape()[static_cast<std::size_t>(axis(given))]; }

Value Value::apply(std::string_view op, Attributes attributes) const {
  return make(op, {*this}, std::move(attributes));
}
Value Value::with(std::string_view op, Value other) const { return make(op, {*this, other}); }
Value Value::number(double value) const { return builder_->scalar(type(), value); }
Value Value::cast(DType to) const { return type() == to ? *this : apply("cast", {{"to", to}}); }

Value Value::permute(const Integers& order) const {
  return order == counting(0, rank()) ? *this : apply("permute", {{"order", order}});
}

Value Value::swap_axes(Index first, Index second) const {
  Integers order = counting(0, rank());
  std::swap(order[static_cast<std::size_t>(axis(first))], order[static_cast<std::size_t>(axis(second))]);
  return permute(order);
}

Value Value::reshape(const Integers& wanted) const {
  return result().is_static() && wanted == listed(shape()) ? *this : apply("reshape", {{"shape", wanted}});
}
Value Value::squeeze(const Integers& axes) const { return axes.empty() ? *this : apply("squeeze", {{"axes", axes}}); }
Value Value::unsqueeze(const Integers& axes) const {
  return axes.empty() ? *this : apply("unsqueeze", {{"axes", axes}});
}

Value Value::slice(Index given, Index start, Index stop, Index step) const {
  return apply("slice", {{"starts", Integers{start}},
                         {"stops", Integers{stop}},
                         {"steps", Integers{step}},
                         {"axes", Integers{axis(given)}}});
}
Value Value::flip(Index given) const { return slice(given, -1, -INT64_MAX, -1); }
Value Value::at(Index given, Index position) const {
  return slice(given, position, position == -1 ? INT64_MAX : position + 1).squeeze({axis(given)});
}

Value Value::gather(Index given, Value indices) const {
  return make("gather", {*this, indices}, {{"axes", Integers{axis(given)}}, {"place", axis(given)}});
}
Value Value::reduce(std::string_view op, const Integers& axes, bool keepdims) const {
  return apply(op, {{"axes", axes}, {"keepdims", keepdims}});
}
Value Value::clamp(double low, double high) const { return make("clamp", {*this, number(low), number(high)}); }

Value Value::along(Index given, Index full_rank) const {
  if (rank() != 1) fail("Graph", "expected a list, not ", result());
  return unsqueeze(counting(1, full_rank - given));
}

}  // namespace weft::detail::compose
