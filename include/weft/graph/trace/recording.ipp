#pragma once

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "weft/graph/passes.hpp"
#include "weft/graph/trace/lineage.hpp"
#include "weft/graph/trace/recording.hpp"

namespace weft::detail {

/// An elementwise node, or without an operator, the positions along `axis`.
struct OpenFormula {
  std::string op;
  TracedValues operands;
  Attributes attributes;
  Index axis;
};

namespace tracing {

inline void check_belongs(const TracedValue& value, const RecordingPointer& recording) {
  graph_of(value.recording);
  if (value.recording != recording) fail("trace", "a Traced of one trace was used in another");
}

inline TracedValue value_at(const RecordingPointer& recording, ValueId id) {
  return {recording, recording->graph.type_of(id), id};
}

/// Undoes a widening that an expression's function asked for, where a second cast would only narrow again.
inline ValueId add_cast(Graph& graph, ValueId value, DType type) {
  const GraphNode& node = graph[value];
  if (node.op == "cast" && graph.type_of(node.inputs[0]).type == type) {
    const DType between = node.result.type;
    if (promote(type, between) == between && !(is_integer(type) && is_floating(between))) return node.inputs[0];
  }
  return graph.add_cast(value, type);
}

inline ValueId add_formula(Graph& graph, std::string_view op, std::vector<ValueId> operands, Attributes attributes,
                           DType result) {
  const ValueId value = op == "cast" ? operands[0] : graph.add(op, std::move(operands), std::move(attributes));
  return add_cast(graph, value, result);
}

/// Adds the nodes of an open formula, each once.
class Closer {
 public:
  explicit Closer(const TracedValue& root) : graph_(graph_of(root.recording)), shape_(root.type.shape) { visit(root); }

  ValueId add_nodes() {
    for (const TracedValue* value : order_) {
      const OpenFormula& formula = *value->open;
      std::vector<ValueId> operands;
      for (const TracedValue& operand : formula.operands)
        operands.push_back(operand.open ? ids_[operand.open.get()] : operand.id);
      ids_[&formula] = formula.op.empty()
                           ? add_positions(checked_axis("index", formula.axis, shape_.size()))
                           : add_formula(graph_, formula.op, std::move(operands), formula.attributes, value->type.type);
    }
    return ids_[order_.back()->open.get()];
  }

 private:
  void visit(const TracedValue& value) {
    if (value.open == nullptr) return leaves_.push_back(value.id);
    if (!ids_.emplace(value.open.get(), no_value).second) return;
    for (const TracedValue& operand : value.open->operands) visit(operand);
    order_.push_back(&value);
  }

  /// The extent to which the leaves broadcast, as int64[1].
  ValueId add_extent(std::size_t axis) {
    const auto from_end = static_cast<Index>(shape_.size() - axis);
    ValueId extent = no_value;
    for (const ValueId leaf : leaves_) {
      const Dims shape = graph_.type_of(leaf).shape;
      if (extent_from_end(shape, static_cast<std::size_t>(from_end - 1)) != dyn) continue;
      const Index place = static_cast<Index>(shape.size()) - from_end;
      const ValueId own = graph_.add("slice", {graph_.add("shape_of", {leaf})},
                                     {{"starts", Integers{place}}, {"stops", Integers{place + 1}}});
      extent = extent == no_value
                   ? own
                   : graph_.add("where", {graph_.add("equal", {own, graph_.add_scalar(DType::int64, 1)}), extent, own});
    }
    return extent;
  }

  ValueId add_positions(std::size_t axis) {
    const ValueId positions =
        shape_[axis] != dyn
            ? graph_.add("arange", {}, {{"stop", shape_[axis]}})
            : graph_.add(
                  {.op = "arange", .inputs = {add_extent(axis)}, .late = {"stop"}, .result = {DType::int64, {dyn}}});
    const Dims later_axes = natural_order(shape_.size() - axis).part(1, shape_.size() - axis);
    return later_axes.size() == 0 ? positions : graph_.add("unsqueeze", {positions}, {{"axes", later_axes}});
  }

  Graph& graph_;
  Dims shape_;
  std::vector<ValueId> leaves_;
  std::vector<const TracedValue*> order_;
  std::unordered_map<const OpenFormula*, ValueId> ids_;
};

}  // namespace tracing

Graph& graph_of(const RecordingPointer& recording) {
  if (recording == nullptr) fail("trace", "this Traced has no value; it was never assigned, or was moved from");
  if (recording->is_over) fail("trace", "a Traced was used after its trace had ended");
  return recording->graph;
}

RecordingScope::RecordingScope() : recording_(std::make_shared<Recording>()) {}

RecordingScope::~RecordingScope() {
  *recording_ = {};
  recording_->is_over = true;
}

TracedValue RecordingScope::add_input(const std::string& name, const ValueType& type) {
  return tracing::value_at(recording_, recording_->graph.add_input(name, type));
}

void RecordingScope::add_output(const std::string& name, const TracedValue& value) {
  tracing::check_belongs(value, recording_);
  recording_->graph.add_output(name, closed(value).id);
}

Graph RecordingScope::finish() {
  passes::remove_dead(recording_->graph);
  return std::move(recording_->graph);
}

TracedValue closed(const TracedValue& value) {
  graph_of(value.recording);
  return tracing::value_at(value.recording, value.open == nullptr ? value.id : tracing::Closer(value).add_nodes());
}

TracedValue record_node(std::string_view op, const TracedValues& operands, Attributes attributes) {
  const RecordingPointer& recording = operands[0].recording;
  std::vector<ValueId> ids;
  for (const TracedValue& operand : operands) {
    tracing::check_belongs(operand, recording);
    ids.push_back(closed(operand).id);
  }
  return tracing::value_at(recording, recording->graph.add(op, std::move(ids), std::move(attributes)));
}

TracedValue record_formula(std::string_view op, TracedValues operands, Attributes attributes, DType result) {
  const RecordingPointer recording = operands[0].recording;
  std::vector<ValueId> ids;
  Dims shape;
  for (const TracedValue& operand : operands) {
    tracing::check_belongs(operand, recording);
    if (!may_broadcast(shape, operand.type.shape))
      fail(op, "shapes ", shape, " and ", operand.type.shape, " do not broadcast");
    shape = broadcast_shape(shape, operand.type.shape);
    if (operand.open == nullptr) ids.push_back(operand.id);
  }
  if (ids.size() == operands.size()) {
    return tracing::value_at(recording,
                             tracing::add_formula(recording->graph, op, std::move(ids), std::move(attributes), result));
  }
  OpenFormula formula = {std::string(op), std::move(operands), std::move(attributes), 0};
  return {recording, {result, shape}, no_value, std::make_shared<OpenFormula>(std::move(formula))};
}

TracedValue record_cast(const TracedValue& value, DType type) {
  return value.type.type == type ? value : record_formula("cast", {value}, {}, type);
}

TracedValue record_coordinate(const RecordingPointer& recording, Index axis) {
  return {recording, {DType::int64, {}}, no_value, std::make_shared<OpenFormula>(OpenFormula{{}, {}, {}, axis})};
}

TracedValue record_fill(const TracedValue& value, const TracedValue& like) {
  if (like.type.is_static()) return record_node("fill", {value}, {{"shape", like.type.shape}});
  tracing::check_belongs(value, like.recording);
  const ValueId shape = record_node("shape_of", {like}).id;
  const GraphNode fill = {.op = "fill",
                          .inputs = {closed(value).id, shape},
                          .late = {"shape"},
                          .result = {value.type.type, like.type.shape}};
  return tracing::value_at(like.recording, like.recording->graph.add(fill));
}

TracedValue record_subscripts(const TracedValue& x, std::span<const Subscript> subscripts) {
  Integers starts, stops, steps, axes, dropped, added;
  Index result_axis = 0;
  for_each_subscript(subscripts, x.type.rank(), [&](Subscript subscript, std::size_t axis) {
    if (subscript.kind == SubscriptKind::newaxis) return added.push_back(result_axis++);
    if (subscript.kind == SubscriptKind::index) {
      const Index index = subscript.start;
      if (x.type.shape[axis] != dyn) checked_index(index, x.type.shape[axis], axis);
      subscript = range(index, index == -1 || index == INT64_MAX ? INT64_MAX : index + 1).value;
      dropped.push_back(static_cast<Index>(axis));
    } else {
      ++result_axis;
    }
    if (subscript.kind == SubscriptKind::whole) return;
    starts.push_back(subscript.start);
    stops.push_back(subscript.stop);
    steps.push_back(subscript.step);
    axes.push_back(static_cast<Index>(axis));
  });
  TracedValue result = closed(x);
  if (!axes.empty())
    result = record_node("slice", {result}, {{"starts", starts}, {"stops", stops}, {"steps", steps}, {"axes", axes}});
  if (!dropped.empty()) result = record_node("squeeze", {result}, {{"axes", dropped}});
  if (!added.empty()) result = record_node("unsqueeze", {result}, {{"axes", added}});
  return result;
}

TracedValue record_assignment(const TracedValue& destination, const TracedValue& value, bool keeps_shape) {
  if (destination.is_view) {
    fail("trace",
         "writing through a slice or another view cannot be traced; use weft::where or weft::concat, or weft::eval for "
         "a copy");
  }
  if (keeps_shape && !may_equal(destination.type.shape, value.type.shape)) {
    fail("assign", "shape ", value.type.shape, " does not broadcast to the destination's ", destination.type.shape);
  }
  return closed(value);
}

std::size_t Lineage::place_in(Recording& recording) const {
  if (place_ == no_place) {
    place_ = recording.readers.size();
    recording.readers.emplace_back();
  }
  return place_;
}

void Lineage::add_operand(const RecordingPointer& recording, const Lineage& operand) {
  graph_of(recording);
  is_tensor_ = false;
  const std::size_t own = place_in(*recording);
  const std::size_t read = operand.place_in(*recording);
  recording->readers[read].places.push_back(own);
}

void Lineage::check(const RecordingPointer& recording) const {
  if (place_ == no_place || recording->is_over || !recording->readers[place_].is_outdated) return;
  fail("trace",
       "an expression or slice was used after an assignment to a variable that it reads; "
       "pass it to weft::eval before that assignment, or make it afterwards");
}

void Lineage::reassign(const RecordingPointer& recording, bool in_place) {
  std::vector<std::size_t> pending;
  if (in_place && is_tensor_ && place_ != no_place && !recording->is_over) pending.push_back(place_);
  while (!pending.empty()) {
    const Recording::Readers reached = std::exchange(recording->readers[pending.back()], {{}, true});
    pending.pop_back();
    pending.insert(pending.end(), reached.places.begin(), reached.places.end());
  }
  *this = {};
}

}  // namespace weft::detail
