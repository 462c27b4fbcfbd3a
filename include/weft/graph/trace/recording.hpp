#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "weft/core/array.hpp"
#include "weft/core/subscript.hpp"
#include "weft/graph/graph.hpp"

// The part of tracing that knows no C++ type, and so is compiled once.

namespace weft::detail {

/// The graph that one call of `trace` builds.
struct Recording {
  Graph graph;
  bool is_over = false;
  /// The nodes that share a Constant's elements, by their address, type and number.
  std::map<std::tuple<const std::byte*, DType, Index>, ValueId> shared_constants;

  struct Readers {
    std::vector<std::size_t> places;
    bool is_outdated = false;
  };
  /// For each Lineage, the expressions that were made directly from it.
  std::vector<Readers> readers;
};
using RecordingPointer = std::shared_ptr<Recording>;

struct OpenFormula;

/// A node of a recording. A formula with an `index<axis>()` has no node yet: it stays open until the shape at which it
/// is computed is known.
struct TracedValue {
  RecordingPointer recording;
  ValueType type;
  ValueId id = no_value;
  std::shared_ptr<const OpenFormula> open = {};
  /// Whether on tensors it would be a slice, which writes through.
  bool is_view = false;
};
using TracedValues = std::vector<TracedValue>;

/// Ends a recording, also when the traced function throws.
class RecordingScope {
 public:
  RecordingScope();
  RecordingScope(const RecordingScope&) = delete;
  RecordingScope& operator=(const RecordingScope&) = delete;
  ~RecordingScope();

  const RecordingPointer& recording() const { return recording_; }
  TracedValue add_input(const std::string& name, const ValueType& type);
  void add_output(const std::string& name, const TracedValue& value);
  Graph finish();

 private:
  RecordingPointer recording_;
};

/// Throws if the trace is over.
Graph& graph_of(const RecordingPointer& recording);

/// An open formula is computed at its own shape.
TracedValue closed(const TracedValue& value);

TracedValue record_node(std::string_view op, const TracedValues& operands, Attributes attributes = {});
/// The operator's result is cast to `result`.
TracedValue record_formula(std::string_view op, TracedValues operands, Attributes attributes, DType result);
TracedValue record_cast(const TracedValue& value, DType type);
TracedValue record_coordinate(const RecordingPointer& recording, Index axis);
/// A value of rank 0 at the shape of another.
TracedValue record_fill(const TracedValue& value, const TracedValue& like);
TracedValue record_subscripts(const TracedValue& x, std::span<const Subscript> subscripts);
/// What a tensor holds after `destination = value`, or with `keeps_shape`, after a compound assignment.
TracedValue record_assignment(const TracedValue& destination, const TracedValue& value, bool keeps_shape);

TracedValue record_constant(const RecordingPointer& recording, AnyConstant constant);
/// Shares the elements if `owner` is frozen, and otherwise copies them.
TracedValue record_array(const RecordingPointer& recording, const Buffer& owner, const Array& array);

}  // namespace weft::detail
