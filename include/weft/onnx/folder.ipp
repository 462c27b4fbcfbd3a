#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "weft/graph/evaluate.hpp"
#include "weft/graph/operation.hpp"
#include "weft/onnx/errors.hpp"
#include "weft/onnx/folder.hpp"

namespace weft::detail::onnx {
namespace folding {

/// Shapes, axes and pads are far shorter. Larger constants are left to the optimiser, so a load allocates little.
inline constexpr Index most_elements = 256;
inline constexpr std::size_t longest_name = 1024;
/// Names and folded values of this size count as one more node.
inline constexpr std::size_t bytes_of_a_node = 256;

inline bool is_short(const ValueType& type) { return type.is_static() && type.shape.product() <= most_elements; }
inline std::size_t count_in(const ValueType& type) { return static_cast<std::size_t>(type.shape.product()); }

inline bool only_moves(const GraphNode& node) {
  return has_role(node, Role::view) || node.op == "concat" || node.op == "gather" || node.op == "tile";
}

/// Those whose work is bounded by the sizes of their operands and result.
inline bool is_cheap(const GraphNode& node) {
  constexpr std::string_view others[] = {"all", "arange", "cumsum", "max", "min", "pad", "prod", "scatter", "sum"};
  return only_moves(node) || has_role(node, Role::elementwise) ||
         std::find(std::begin(others), std::end(others), node.op) != std::end(others);
}

}  // namespace folding

AnyConstant constant_of(const Integers& values, const ValueType& type) {
  AnyElements elements = uninitialized_elements(type.type, type.shape);
  visit_dtype(type.type, [&]<class T>(T /*tag*/) {
    std::transform(values.begin(), values.end(), reinterpret_cast<T*>(elements.data),
                   [](Index value) { return static_cast<T>(static_cast<TypeOf<computed_in(dtype_v<T>)>>(value)); });
  });
  return AnyConstant(std::move(elements));
}

bool Folder::Partial::is_complete() const { return std::find(known.begin(), known.end(), false) == known.end(); }

Value Folder::add(GraphNode node) {
  if (graph.size() + kept_bytes_ / folding::bytes_of_a_node > most_nodes_)
    refuse("the model needs more than ", most_nodes_, " nodes");
  if (name.size() <= folding::longest_name) node.name = name;
  const auto first = static_cast<ValueId>(graph.size());
  const ValueId result = graph.add(std::move(node));
  for (ValueId id = first; id <= result; ++id) {
    std::optional<Partial> partial = work_out(graph[id]);
    kept_bytes_ += graph[id].name.size();
    if (!partial) continue;
    kept_bytes_ += partial->values.bytes().size();
    if (id == result && partial->is_complete()) return (*this)[graph.add_constant(partial->values, graph[id].name)];
    partials_.emplace(id, std::move(*partial));
  }
  return (*this)[result];
}

std::optional<Folder::Partial> Folder::partial_of(ValueId id) const {
  const GraphNode& node = graph[id];
  if (!folding::is_short(node.result)) return std::nullopt;
  const std::size_t count = folding::count_in(node.result);
  if (node.op == "const") return Partial{node.value, std::vector<bool>(count, true)};
  if (const auto found = partials_.find(id); found != partials_.end()) return found->second;
  if (count > 0 && !is_integer(node.result.type)) return std::nullopt;
  return Partial{constant_of(Integers(count, 1), node.result), std::vector<bool>(count, false)};
}

std::optional<Folder::Partial> Folder::work_out(const GraphNode& node) const {
  if (!node.late.empty() || !folding::is_short(node.result)) return std::nullopt;
  if (node.op == "shape_of") {
    const Integers extents = listed(graph.type_of(node.inputs[0]).shape);
    Partial shape{constant_of(extents, node.result), {}};
    for (const Index extent : extents) shape.known.push_back(extent != dyn);
    return shape;
  }
  if (!folding::is_cheap(node)) return std::nullopt;
  std::vector<Partial> operands;
  bool all_known = true, any_known = false;
  for (const ValueId input : node.inputs) {
    std::optional<Partial> operand = partial_of(input);
    if (!operand || std::ssize(operands) == folding::most_elements) return std::nullopt;
    all_known = all_known && operand->is_complete();
    any_known = any_known || std::find(operand->known.begin(), operand->known.end(), true) != operand->known.end();
    operands.push_back(std::move(*operand));
  }
  if (all_known) return Partial{evaluated(node, operands), std::vector<bool>(folding::count_in(node.result), true)};
  if (!any_known) return std::nullopt;
  if (folding::only_moves(node)) return moved(node, operands);
  return has_role(node, Role::elementwise) ? mapped(node, operands) : std::nullopt;
}

AnyConstant Folder::evaluated(const GraphNode& node, const std::vector<Partial>& operands) {
  std::vector<AnyConstant> values;
  values.reserve(operands.size());
  for (const Partial& operand : operands) values.push_back(operand.values);
  return evaluate_node(node, values);
}

/// The marks of what is known move as the elements do.
std::optional<Folder::Partial> Folder::moved(const GraphNode& node, const std::vector<Partial>& operands) {
  std::vector<Partial> marks = operands;
  for (std::size_t place = 0; place < marks.size(); ++place) {
    Partial& operand = marks[place];
    if (node.op == "gather" && place > 0) {
      if (!operand.is_complete()) return std::nullopt;
    } else {
      operand.values =
          constant_of({operand.known.begin(), operand.known.end()}, {operand.values.dtype(), operand.values.shape()});
    }
  }
  const Integers known = integers_of(evaluated(node, marks));
  if (std::find(known.begin(), known.end(), 1) == known.end()) return std::nullopt;
  return Partial{evaluated(node, operands), {known.begin(), known.end()}};
}

std::optional<Folder::Partial> Folder::mapped(const GraphNode& node, const std::vector<Partial>& operands) {
  std::vector<bool> known(folding::count_in(node.result), true);
  for (const Partial& operand : operands) {
    if (operand.known.size() != 1 && operand.known.size() != known.size()) return std::nullopt;
    for (std::size_t place = 0; place < known.size(); ++place) {
      if (!operand.known[place % operand.known.size()]) known[place] = false;
    }
  }
  if (std::find(known.begin(), known.end(), true) == known.end()) return std::nullopt;
  return Partial{evaluated(node, operands), std::move(known)};
}

KnownIntegers Folder::known(ValueId list) const {
  const ValueType& type = graph.type_of(list);
  if (!is_integer(type.type) || type.rank() > 1) refuse("expected a list of integers, not ", type);
  if (!type.is_static()) throw Unsupported("a shape or list of axes whose length is known only at run time");
  const std::optional<Partial> partial = partial_of(list);
  if (!partial) refuse("a list of ", type.shape.product(), " extents or axes is too long");
  const Integers values = integers_of(partial->values);
  KnownIntegers result(values.size());
  for (std::size_t place = 0; place < values.size(); ++place) {
    if (partial->known[place]) result[place] = values[place];
  }
  return result;
}

}  // namespace weft::detail::onnx
