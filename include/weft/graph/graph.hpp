#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "weft/graph/attributes.hpp"
#include "weft/tensor/any_tensor.hpp"

namespace weft {

/// A node's place in its graph. Each node has one result, so this names the value too.
using ValueId = std::uint32_t;
inline constexpr ValueId no_value = ~ValueId{0};

/// The rank is always known. An extent may be `dyn`.
struct ValueType {
  DType type = DType::invalid;
  Dims shape;

  std::size_t rank() const { return shape.size(); }
  bool is_static() const { return detail::all_static(shape); }
  bool operator==(const ValueType&) const = default;
};

/// Such as `float32[?, 3]`.
std::string to_string(const ValueType& type);

struct GraphNode {
  /// "input", "const", or an operator's name.
  std::string op = {};
  /// The operands, and then one value for each late attribute.
  std::vector<ValueId> inputs = {};
  Attributes attributes = {};
  /// The attributes that other nodes compute, such as the shape of a reshape. They are not among `attributes`.
  std::vector<std::string> late = {};
  ValueType result = {};
  /// The elements of a "const".
  AnyConstant value = {};
  /// For messages and drawings. It need not be unique.
  std::string name = {};

  std::span<const ValueId> operands() const { return {inputs.data(), inputs.size() - late.size()}; }
  /// Whether it is that operator, with all its attributes known and its operands read as they are stored.
  bool is(std::string_view wanted) const { return op == wanted && late.empty() && !attributes.has("unsigned"); }
};

/// An input or an output.
struct Port {
  std::string name;
  ValueId value = no_value;
  /// Callers see unsigned integers where the graph stores the same bits as signed ones.
  bool is_unsigned = false;

  bool operator==(const Port&) const = default;
};

/// A model as data. A node can only use earlier nodes, so their order is one in which they can run, and every node has
/// been checked against its operator's rules. Copies share the constants.
class Graph {
 public:
  ValueId add_input(std::string name, const ValueType& type, bool is_unsigned = false);
  ValueId add_constant(AnyConstant value, std::string name = {});
  /// A constant of rank 0, converted as `cast` does.
  ValueId add_scalar(DType type, double value);
  /// An int64 constant of rank 1.
  ValueId add_integers(std::span<const Index> values);
  /// `value` itself if it has that type.
  ValueId add_cast(ValueId value, DType type);

  /// Checks a node, gives its missing attributes their defaults, casts its operands to their common type and infers its
  /// result. If `node.result` is given, it must agree, and adds the extents that it knows. It must be given if an
  /// attribute is late, unless that is computed by a constant, whose value then becomes an ordinary attribute.
  ValueId add(GraphNode node);
  ValueId add(std::string_view op, std::vector<ValueId> operands, Attributes attributes = {});

  void add_output(std::string name, ValueId value, bool is_unsigned = false);

  std::size_t size() const { return nodes_.size(); }
  const GraphNode& operator[](ValueId id) const { return nodes_[id]; }
  const ValueType& type_of(ValueId id) const { return nodes_[id].result; }
  /// What a caller passes or gets.
  ValueType type_of(const Port& port) const;
  const std::vector<GraphNode>& nodes() const { return nodes_; }
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }

  /// What `attach_target` stored. Empty if there is none.
  Attributes target;

 private:
  friend class Rebuilder;

  ValueId append(GraphNode node);

  std::vector<GraphNode> nodes_;
  std::vector<Port> inputs_, outputs_;
  std::unordered_map<std::string, std::size_t> input_places_, output_places_;
};

/// Such as `node 12 (conv "stem")`.
std::string describe(const Graph& graph, ValueId id);

/// Throws unless a value of this type may be passed for the input.
void check_input(std::string_view where, const Graph& graph, const Port& input, const ValueType& given);

/// For each node, how many operands and outputs it is.
std::vector<std::uint32_t> count_uses(const Graph& graph);

/// A constant's elements, converted as `cast` does.
Integers integers_of(const AnyConstant& constant);
Reals reals_of(const AnyConstant& constant);

/// The signed integer type of the same width for an unsigned one, and the reverse. Any other type stays.
constexpr DType as_signed(DType type) { return is_unsigned(type) ? detail::integer_type(true, size_of(type)) : type; }
constexpr DType as_unsigned(DType type) { return is_integer(type) ? detail::integer_type(false, size_of(type)) : type; }

}  // namespace weft
