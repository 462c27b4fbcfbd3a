#pragma once

#include <cstddef>
#include <string>

#include "weft/onnx/errors.hpp"
#include "weft/onnx/extents.hpp"
#include "weft/onnx/tensors.hpp"

namespace weft::detail::onnx {
namespace known_extents {

inline const GraphNode& node_of(Value value) { return value.builder().graph[value.id()]; }

/// With `dyn` for the unknown ones.
inline Dims shape_in(Value list) {
  Integers extents;
  for (const std::optional<Index>& extent : known(list)) {
    if (extent && *extent < 0) refuse("a shape has the negative extent ", *extent);
    extents.push_back(extent.value_or(dyn));
  }
  return shape_from(extents);
}

inline Index static_count(Value x, Index first, Index last) {
  const Dims part = x.shape().part(static_cast<std::size_t>(first), static_cast<std::size_t>(last));
  return all_static(part) ? part.product() : dyn;
}

}  // namespace known_extents

KnownIntegers known(Value list) { return static_cast<const Folder&>(list.builder()).known(list.id()); }

std::optional<Integers> fixed(Value list) {
  const GraphNode& node = known_extents::node_of(list);
  if (!is_integer(list.type()) || list.rank() > 1) refuse("expected a list of integers, not ", list.result());
  if (list.shape().product() == 0) return Integers{};
  if (node.op != "const") return std::nullopt;
  return integers_of(node.value);
}

std::optional<double> fixed_number(Value value) {
  const GraphNode& node = known_extents::node_of(value);
  if (node.op != "const" || node.value.size() != 1) return std::nullopt;
  return reals_of(node.value)[0];
}

Index length_of(Value list) { return std::ssize(known(list)); }

Value make_late(std::string_view op, const std::vector<Value>& operands, Attributes attributes,
                const LateAttributes& late, const ValueType& result) {
  GraphNode node{.op = std::string(op), .attributes = std::move(attributes), .result = result};
  for (const Value operand : operands) node.inputs.push_back(operand.id());
  for (const auto& [name, value] : late) {
    if (!value) continue;
    node.late.emplace_back(name);
    node.inputs.push_back(value.id());
  }
  return (operands.empty() ? late.front().second : operands.front()).builder().add(std::move(node));
}

Value required(Value x, Value conditions, std::string_view message) {
  const Value holds = conditions.reduce("all", counting(0, conditions.rank()), false);
  const std::optional<double> answer = fixed_number(holds);
  if (answer == 0.0) refuse(message);
  return answer ? x : make_late("require", {x}, {{"message", message}}, {{"holds", holds}}, x.result());
}

ValueType with_unknown_extents(Value x) { return {x.type(), Dims::filled(x.shape().size(), dyn)}; }

Value as_scalar(Value x) { return x.reshape({}); }
Value one(Value beside, Index number) { return beside.builder().integers({number}); }

Value shape_of(Value x) {
  return x.result().is_static() ? x.builder().integers(listed(x.shape())) : x.apply("shape_of");
}

Value extent_of(Value x, Index axis) {
  return x.extent(axis) != dyn ? one(x, x.extent(axis)) : shape_of(x).slice(0, x.axis(axis), x.axis(axis) + 1);
}

Value count_of(Value x, Index first, Index last) {
  const Index count = known_extents::static_count(x, first, last);
  return count != dyn ? one(x, count) : shape_of(x).slice(0, first, last).reduce("prod", {0}, true);
}

Value reshaped(Value x, Value shape, bool copy_zeros) {
  Integers extents;
  for (const std::optional<Index>& extent : known(shape)) {
    const Index axis = std::ssize(extents);
    if (extent && *extent < -1) refuse("a shape has the negative extent ", *extent);
    extents.push_back(copy_zeros && extent == 0 ? x.extent(axis) : extent.value_or(dyn));
  }
  return make_late("reshape", {x}, {{"copy_zeros", copy_zeros}}, {{"shape", shape}}, {x.type(), shape_from(extents)});
}

Value flattened(Value x, Index axis) {
  const Index rows = known_extents::static_count(x, 0, axis);
  const Index cols = known_extents::static_count(x, axis, x.rank());
  if (rows > 0 || cols > 0) return x.reshape({rows, cols});
  return reshaped(x, concatenated({count_of(x, 0, axis), count_of(x, axis, x.rank())}));
}

Value expanded(Value x, Value shape) {
  const Dims wanted = known_extents::shape_in(shape);
  if (!may_broadcast(x.shape(), wanted)) refuse("cannot expand ", x.result(), " to shape ", wanted);
  return make_late("broadcast", {x}, {{"two_way", true}}, {{"shape", shape}},
                   {x.type(), broadcast_shape(x.shape(), wanted)});
}

Value filled(Value scalar, Value shape) {
  return make_late("fill", {scalar}, {}, {{"shape", shape}}, {scalar.type(), known_extents::shape_in(shape)});
}

Value sliced(Value x, Value starts, Value stops, Value axes, Value steps) {
  const Index count = length_of(starts);
  for (const Value list : {stops, axes, steps}) {
    if (list && length_of(list) != count) refuse("the starts, ends, axes and steps differ in length");
  }
  ValueType result = with_unknown_extents(x);
  if (const std::optional<Integers> which = axes ? fixed(axes) : counting(0, count)) {
    result = x.result();
    for (const Index axis : *which) result.shape[static_cast<std::size_t>(x.axis(axis))] = dyn;
  }
  return make_late("slice", {x}, {}, {{"starts", starts}, {"stops", stops}, {"axes", axes}, {"steps", steps}}, result);
}

Value sliced(Value x, Index axis, Value start, Value stop) { return sliced(x, start, stop, one(x, x.axis(axis))); }

Value padded(Value x, Value pads, Value scalar, std::string_view mode) {
  const KnownIntegers amounts = known(pads);
  ValueType result = x.result();
  const std::size_t rank = result.rank();
  if (amounts.size() != 2 * rank) refuse(amounts.size(), " pads do not fit ", result);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (amounts[axis] != 0 || amounts[rank + axis] != 0) result.shape[axis] = dyn;
  }
  return make_late("pad", {x, scalar}, {{"mode", mode}}, {{"pads", pads}}, result);
}

Value placed(Value values, Value places, Index length, Index otherwise) {
  const Value background = values.builder().integers(Integers(static_cast<std::size_t>(length), otherwise));
  if (length_of(values) != length_of(places)) refuse(length_of(values), " values do not fit their axes");
  return make("scatter", {background, places.cast(DType::int64), values.cast(DType::int64)});
}

Value positions(Value count) { return make_late("arange", {}, {}, {{"stop", count}}, {DType::int64, {dyn}}); }

Value positions_along(Value x, Index axis) { return positions(extent_of(x, axis)).along(x.axis(axis), x.rank()); }

}  // namespace weft::detail::onnx
