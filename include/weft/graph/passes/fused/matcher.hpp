#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/core/layout.hpp"
#include "weft/graph/graph.hpp"
#include "weft/rewrite/rules/permutations.hpp"

namespace weft::detail::fused {

/// A value times a number.
struct Scaled {
  ValueId value;
  double factor;
};

/// A graph that is being rebuilt, with the number of readers that each node will have in the end. Adding a node
/// invalidates references to the others, so shapes are returned by value.
class Matcher {
 public:
  explicit Matcher(Graph& rebuilt) : graph(rebuilt) {}

  Graph& graph;
  std::vector<std::uint32_t> uses;
  /// What new nodes are called.
  std::string name;

  const GraphNode& operator[](ValueId id) const { return graph[id]; }
  ValueId operand(ValueId id, std::size_t position = 0) const { return graph[id].inputs[position]; }
  Dims shape(ValueId id) const { return graph.type_of(id).shape; }
  DType type(ValueId id) const { return graph.type_of(id).type; }
  bool is_static(ValueId id) const { return graph.type_of(id).is_static(); }

  /// Whether only the formula reads it, which does so `count` times. Nodes that a rule has just added count too.
  bool is_private(ValueId id, std::uint32_t count = 1) const { return id >= uses.size() || uses[id] == count; }
  bool is_inner(ValueId id, std::string_view op, std::uint32_t count = 1) const {
    return graph[id].is(op) && is_private(id, count);
  }
  bool is_reshape(ValueId id) const {
    return graph[id].is("reshape") || graph[id].is("squeeze") || graph[id].is("unsqueeze");
  }

  /// The value of a constant of one element.
  std::optional<double> number(ValueId id) const {
    if (graph[id].op != "const" || graph[id].value.size() != 1) return std::nullopt;
    return reals_of(graph[id].value)[0];
  }

  /// The two operands of a node that commutes, in both orders.
  std::array<std::pair<ValueId, ValueId>, 2> either_order(ValueId id) const {
    return {{{operand(id, 0), operand(id, 1)}, {operand(id, 1), operand(id, 0)}}};
  }

  /// For a node that multiplies or divides a value by a finite number other than 0, and keeps its rank.
  std::optional<Scaled> as_scaled(ValueId id) const {
    const bool divides = graph[id].is("divide");
    if (!divides && !graph[id].is("multiply")) return std::nullopt;
    for (const auto& [value, other] : either_order(id)) {
      const double factor = number(other).value_or(0);
      if (std::isnormal(factor) && shape(value) == shape(id)) return Scaled{value, divides ? 1 / factor : factor};
      if (divides) break;
    }
    return std::nullopt;
  }

  Dims order_of(ValueId permute) const {
    return checked_order(graph[permute].attributes.dims("order"), shape(permute).size());
  }

  ValueId add(std::string_view op, std::vector<ValueId> operands, Attributes attributes = {}) {
    return graph.add(
        {.op = std::string(op), .inputs = std::move(operands), .attributes = std::move(attributes), .name = name});
  }

  /// These two look through a view of their own kind, and add nothing where nothing would change.
  ValueId reshape(ValueId id, const Dims& wanted) {
    if (shape(id) != wanted && is_reshape(id)) id = operand(id);
    return shape(id) == wanted ? id : add("reshape", {id}, {{"shape", wanted}});
  }
  ValueId permute(ValueId id, Dims order) {
    if (graph[id].is("permute")) {
      order = composed_order(order_of(id), order);
      id = operand(id);
    }
    return is_natural_order(order) ? id : add("permute", {id}, {{"order", order}});
  }
};

/// Gives what replaces a node, which it may add to the graph, or `no_value`. It looks at a bounded number of nodes.
using Rule = ValueId (*)(Matcher& matcher, ValueId root);

/// Whether `found` is `wanted` but for the rounding of a few constants of that type.
inline bool is_about(double found, double wanted, DType type) {
  const double epsilon = type == DType::bfloat16  ? 0x1p-8
                         : type == DType::float16 ? 0x1p-11
                         : type == DType::float32 ? 0x1p-23
                                                  : 0x1p-52;
  return std::abs(found - wanted) <= 2 * epsilon * std::abs(wanted);
}

/// How many extents at the end are the same in both.
inline std::size_t common_suffix(const Dims& a, const Dims& b) {
  std::size_t count = 0;
  while (count < a.size() && count < b.size() && a.back(count) == b.back(count)) ++count;
  return count;
}

inline Dims last_extents(const Dims& shape, std::size_t count) {
  return shape.part(shape.size() - count, shape.size());
}

inline Dims joined(Dims front, const Dims& back) {
  for (const Index extent : back) front.push_back(extent);
  return front;
}

}  // namespace weft::detail::fused
