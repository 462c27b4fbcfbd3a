#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "weft/core/layout.hpp"
#include "weft/core/sign.hpp"
#include "weft/graph/graph.hpp"

namespace weft::detail {

/// How the executor treats an operator.
enum class Role : std::uint8_t {
  elementwise,  ///< one vector step of a program
  view,         ///< its operand's memory under another layout
  tiled,        ///< a kernel that takes a program as its epilogue
  whole,        ///< any other kernel
  composite,    ///< becomes other nodes once its shapes are known
};

/// The order in memory that suits a kernel's result. Every kernel takes and writes any strides.
enum class ResultOrder : std::uint8_t {
  rows,        ///< the last axis innermost
  like_first,  ///< that of its first operand, which has the same rank
  pixels,      ///< axis 1 innermost, unless the attribute "channels_last" says that the last axis holds the channels
};

using Types = std::span<const ValueType>;

/// An operator's rules with its rank, types and attributes as run-time values. They call those of its struct in ops/.
struct Operation {
  /// In a graph: the struct's name.
  std::string_view name = {};
  /// In JSON, after "ml::". Operators that share a code are told apart by their names.
  std::string_view code = {};
  Role role = Role::whole;
  std::size_t least_operands = 1, most_operands = 1;
  /// Every attribute that it has. Null if there is none.
  Attributes (*defaults)() = nullptr;
  /// The type to which `Graph::add` casts an operand. Null if it casts none.
  DType (*operand_type)(Types operands, std::size_t position) = nullptr;
  /// Throws if the operands or attributes do not fit. With static operands the result is static, and nothing but the
  /// values of indices is left to check when it runs.
  ValueType (*infer)(const Attributes& attributes, Types operands) = nullptr;
  /// Null if nothing is known.
  Signs (*signs)(const Attributes& attributes, DType result, std::span<const Signs> operands) = nullptr;
  /// The type in which the kernel or step takes an operand. The executor casts to it, and casts the result back. Null
  /// if it takes all as they are.
  DType (*kernel_type)(Types operands, std::size_t position) = nullptr;
  /// For a view. Nothing if no strides express the result, in which case the operand is made row-major first.
  std::optional<Layout> (*view)(const Attributes& attributes, const Layout& operand) = nullptr;
  /// For a composite, whose operands are static values of `graph`.
  ValueId (*expand)(Graph& graph, const Attributes& attributes, std::span<const ValueId> operands) = nullptr;
  ResultOrder order = ResultOrder::rows;
  /// Whether the result may be the very elements of its first operand.
  bool works_in_place = false;
  /// Whether its kernel can read its one operand from a program, as that is computed.
  bool reads_program = false;
  /// Whether the values of its operands can make it throw.
  bool may_fail = false;
  /// Whether its result is only elements of its operands.
  bool moves_data = false;
};

/// Null if there is none. "input" and "const" are not operators.
const Operation* find_operation(std::string_view name);
/// Throws if there is none.
const Operation& operation_named(std::string_view name);
/// Sorted by name.
std::span<const Operation* const> all_operations();

/// The operands' types as the operator reads them.
std::vector<ValueType> read_types(const Graph& graph, const GraphNode& node);

inline bool has_role(const GraphNode& node, Role role) {
  const Operation* operation = find_operation(node.op);
  return operation != nullptr && operation->role == role;
}

/// Such a node is never folded, merged with another or dropped.
inline bool has_side_effects_when_run(const GraphNode& node) {
  return node.op == "intrinsic" && node.attributes.flag("side_effects");
}

}  // namespace weft::detail
