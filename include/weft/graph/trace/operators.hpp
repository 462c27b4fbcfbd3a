#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

#include "weft/graph/intrinsics.hpp"
#include "weft/graph/operations/fields.hpp"
#include "weft/graph/trace/traced.hpp"
#include "weft/weft.hpp"

// Records the operators that are applied to a Traced. ops/ finds these functions by argument-dependent lookup, so a
// program that does not include this file never sees them.

namespace weft::detail::inline WEFT_ISA {

template <class Op, class... Operands>
Attributes elementwise_attributes(const Op& op) {
  if constexpr (Op::name == "intrinsic") {
    constexpr DType arguments[] = {dtype_v<value_t<Operands>>...};
    Attributes attributes = attributes_of(op);
    if constexpr (requires { op.function.registered_name; }) {
      attributes.set("function", op.function.registered_name);
    } else {
      const DType result = attributes.type("to");
      attributes.set("function", name_of_intrinsic(&type_tag<decltype(op.function)>, &op.function, result, arguments));
    }
    return attributes;
  } else {
    return attributes_of(op);
  }
}

/// A number beside 16-bit floats may be a float, to which the graph then promotes the others, as the fused loop does.
template <class Op, class... Operands>
TracedValue record_elementwise(const RecordingPointer& recording, const Op& op, const Operands&... operands) {
  constexpr DType input = Op::template input_type<Op>(dtype_v<value_t<Operands>>...);
  if constexpr (Op::name == "nextafter" && is_short_float(input)) {
    fail("trace", "graphs have no nextafter for ", input);
  } else {
    TracedValues values = {traced_operand(recording, operands)...};
    constexpr bool is_number[] = {IsScalar<Operands>...};
    for (std::size_t position = Op::conditions; position < values.size(); ++position) {
      if (!is_number[position]) values[position] = record_cast(values[position], input);
    }
    return record_formula(Op::name, std::move(values), elementwise_attributes<Op, Operands...>(op), Op::result(input));
  }
}

template <class T>
TracedValue record_number(const RecordingPointer& recording, T number) {
  return record_constant(recording, AnyConstant(copied_elements(&number, dtype_v<T>, {})));
}

template <class E>
concept CastNode = std::same_as<typename E::Operation, Cast<value_t<E>>>;

template <class E>
TracedValue traced_operand(const RecordingPointer& recording, const E& e) {
  if constexpr (is_traced<E>) {
    return e.value();
  } else if constexpr (IsScalar<E>) {
    const auto narrow = static_cast<value_t<E>>(e.value);
    const bool is_exact = static_cast<decltype(e.value)>(narrow) == e.value;
    return is_exact ? record_number(recording, narrow) : record_number(recording, e.value);
  } else if constexpr (InMemory<E> && requires { e.buffer(); }) {
    return record_array(recording, e.buffer(), array_of(e));
  } else if constexpr (InMemory<E>) {
    return record_array(recording, {}, array_of(e));
  } else if constexpr (TakesAnyShape<E> && !IsNode<E>) {
    return record_coordinate(recording, E::axis);
  } else if constexpr (TakesAnyShape<E> || CastNode<E>) {  // the latter, so that a Constant under it stays shared
    return e.operands.apply([&](const auto&... operands) { return record_elementwise(recording, e.op, operands...); });
  } else {
    return record_constant(recording, AnyConstant(e));
  }
}

/// An operator whose node has its struct's name and fields. The overloads below are the others.
template <class Op>
TracedValue record_operator(const Op& op, const TracedValues& operands) {
  return record_node(Op::name, operands, attributes_of(op));
}

template <class... Kinds>
TracedValue record_operator(const Slicing<Kinds...>& op, const TracedValues& x) {
  return record_subscripts(x[0], op.subscripts);
}

template <Layout (Layout::*Change)(Index) const, int AddedAxes>
TracedValue record_operator(const AxisChange<Change, AddedAxes>& op, const TracedValues& x) {
  if constexpr (AddedAxes != 0) return record_node(op.name, x, {{"axes", Integers{op.axis}}});
  checked_axis(op.name, op.axis, x[0].type.rank());
  return record_node(
      "slice", x,
      {{"starts", Integers{-1}}, {"stops", Integers{INT64_MIN}}, {"steps", Integers{-1}}, {"axes", Integers{op.axis}}});
}

template <std::size_t Rank>
TracedValue record_operator(const Reshape<Rank>& op, const TracedValues& x) {
  return record_node("reshape", x, {{"shape", Dims(op.wanted)}});
}

template <std::size_t Rank>
TracedValue record_operator(const Broadcast<Rank>& op, const TracedValues& x) {
  return record_node("broadcast", x, {{"shape", Dims(op.wanted)}});
}

template <AxisSet Known>
TracedValue record_operator(const Concat<true, Known>& op, TracedValues parts) {
  const Attributes axes = {{"axes", Integers{static_cast<Index>(op.axis)}}};
  for (TracedValue& part : parts) part = record_node("unsqueeze", {part}, axes);
  return record_node("concat", parts, attributes_of(op));
}

inline TracedValue record_operator(const Pad& op, const TracedValues& x) {
  Integers pads(op.before.begin(), op.before.end());
  pads.insert(pads.end(), op.after.begin(), op.after.end());
  FieldWriter writer{{{"pads", pads}}};
  writer("mode", op.mode);
  const AnyConstant value(copied_elements(&op.value_bits, x[0].type.type, {}));  // the low bytes come first
  return record_node("pad", {x[0], record_constant(x[0].recording, value)}, writer.attributes);
}

template <AxisSet Axes, std::size_t Place>
TracedValue record_operator(const Gather<Axes, Place>& /*op*/, const TracedValues& operands) {
  FieldWriter writer;
  writer("axes", Axes);
  if (Place != numpy_place(Axes)) writer("place", Place);
  return record_node("gather", operands, writer.attributes);
}

template <class Fold, AxisSet Known, std::size_t Count, bool Keep>
TracedValue record_operator(const Reduce<TruthRule<Fold>, Known, Count, Keep>& op, const TracedValues& x) {
  return record_node(op.name, {record_cast(x[0], DType::boolean)}, attributes_of(op));
}

template <Format Channels>
TracedValue record_operator(const BatchNorm<Channels>& op, TracedValues operands) {
  for (TracedValue& operand : operands) {
    if (operand.type.rank() == 0) operand = record_fill(operand, operands[1]);
  }
  return record_node(op.name, operands, attributes_of(op));
}

inline TracedValue record_operator(const Isolate& /*op*/, const TracedValues& x) { return closed(x[0]); }

/// The recording of the first operand that is traced.
template <class First, class... Rest>
const RecordingPointer& recording_of(const First& first, const Rest&... rest) {
  if constexpr (is_traced<First>) {
    return first.value().recording;
  } else {
    return recording_of(rest...);
  }
}

/// Takes the place of the function in expr/node.hpp.
template <class Op, class... Held>
  requires(is_traced<Held> || ...)
auto node_of_held(const Op& op, Held&&... held) {
  constexpr DType type = result_type<Op>(dtype_v<value_t<Held>>...);
  using Result = Traced<TypeOf<type>, Op::extents(Held::extents...).size()>;
  const RecordingPointer& recording = recording_of(held...);
  if constexpr (Op::kind == OpKind::elementwise) {
    return Result(record_elementwise(recording, op, held...), held...);
  } else if constexpr (std::derived_from<Op, MatmulRules>) {  // the executor chooses the back end
    return Result(record_node("matmul", {record_cast(traced_operand(recording, held), type)...}), held...);
  } else {
    const TracedValues operands = {traced_operand(recording, held)...};
    // These have options that only confirm the operands' shapes, and so are not attributes.
    if constexpr (Op::name == "conv" || requires { op.rows; }) op.shape(Dims(held.shape())...);
    TracedValue value = record_cast(record_operator(op, operands), type);
    value.is_view = Op::kind == OpKind::view || Op::name == "reshape";
    return Result(std::move(value), held...);
  }
}

// The functions of ops/ that are not one node.

template <class T, std::size_t Rank>
Traced<T, Rank> record_part(const Traced<T, Rank>& x, std::size_t axis, Index first, Index size) {
  std::array<Subscript, Rank> subscripts;
  subscripts.fill(whole.value);
  subscripts[axis] = range(first, first + size).value;
  TracedValue part = record_subscripts(x.value(), subscripts);
  part.is_view = true;
  // An expression is evaluated before it is split.
  const bool shares = x.lineage().is_tensor() || x.value().is_view;
  return shares ? Traced<T, Rank>(std::move(part), x) : Traced<T, Rank>(std::move(part));
}

template <class T, std::size_t Rank, std::size_t Wanted>
auto record_two_way_broadcast(const Traced<T, Rank>& x, const Shape<Wanted>& shape) {
  return Traced<T, (Wanted > Rank ? Wanted : Rank)>(
      record_node("broadcast", {x.value()}, {{"shape", Dims(shape)}, {"two_way", true}}), x);
}

template <class T, std::size_t Rank, class Op, class List>
auto record_list(const Op& op, const List& list) {
  TracedValues parts;
  for (const auto& part : list) parts.push_back(part.value());
  return Traced<T, Rank>(record_operator(op, parts));
}

template <class T, std::size_t Rank>
auto record_topk(const TopKIndices& op, const Traced<T, Rank>& given) {
  const Traced<T, Rank> x = given.evaluated();
  const Traced<Index, Rank> indices(record_operator(op, {x.value()}));
  return TopK<Traced<T, Rank>, Traced<Index, Rank>>{weft::take_along_axis(x, indices, op.options.axis), indices};
}

template <class T, std::size_t Rank>
NormStatistics<Traced<T, Rank>> record_statistics(const Traced<T, Rank>& given, const Dims& normalized, double eps) {
  const Traced<T, Rank> x = given.evaluated();
  RowNorm<TrailingRows<true>, false, false>{{}, {normalized}, eps}.check(x.shape());
  const Attributes rows = {{"axes", natural_order(Rank).part(Rank - normalized.size(), Rank)}, {"keepdims", true}};
  const Traced<T, Rank> variance(record_node("var", {x.value()}, rows));
  return {Traced<T, Rank>(record_node("mean", {x.value()}, rows)), 1 / weft::sqrt(variance + eps)};
}

template <class T, class I>
void record_renorm(const Renorm& op, Traced<T, 2>& weight, const I& indices) {
  weight = Traced<T, 2>(record_operator(op, {weight.value(), traced_operand(weight.value().recording, indices)}));
}

}  // namespace weft::detail::inline WEFT_ISA
