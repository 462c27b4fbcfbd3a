#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "weft/graph/operations/composite_builder.hpp"
#include "weft/graph/operations/rules.hpp"

// "einsum" follows NumPy's notation. It multiplies its operands from left to right, each pair by one matmul.

namespace weft::detail {
namespace einsum_rules {

using compose::Value;

inline constexpr std::size_t most_operands = 32;

/// An equation with one letter for each axis. Those of an ellipsis are digits that count from its end.
struct Equation {
  std::vector<std::string> terms;
  std::string result;
  std::map<char, Index> extents;
};

inline bool has(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

/// `ellipsis` is how many axes "..." stands for.
inline std::string spelled_out(std::string_view term, std::size_t ellipsis) {
  const std::size_t dots = term.find("...");
  std::string labels(term);
  if (dots != std::string_view::npos) labels.erase(dots, 3);
  for (const char label : labels) {
    if ((label < 'a' || label > 'z') && (label < 'A' || label > 'Z'))
      fail("einsum", "the equation may hold only letters, commas, '...' and '->'");
  }
  if (dots != std::string_view::npos) labels.insert(dots, std::string_view("76543210").substr(max_rank - ellipsis));
  return labels;
}

inline Equation parse(std::string text, Types operands) {
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::string_view rest = std::string_view(text).substr(0, arrow);
  if (static_cast<std::size_t>(std::count(rest.begin(), rest.end(), ',')) + 1 != operands.size()) {
    fail("einsum", "the equation does not have one term for each of the ", operands.size(), " operands");
  }
  Equation equation;
  std::string all;
  std::size_t widest = 0;
  for (const ValueType& operand : operands) {
    const std::string_view term = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(term.size() + 1, rest.size()));
    const std::size_t ellipsis = operand.rank() - std::min(spelled_out(term, 0).size(), operand.rank());
    const std::string& labels = equation.terms.emplace_back(spelled_out(term, ellipsis));
    if (labels.size() != operand.rank()) fail("einsum", "a term of ", labels.size(), " axes does not fit ", operand);
    for (std::size_t axis = 0; axis < labels.size(); ++axis) {
      Index& extent = equation.extents.emplace(labels[axis], 1).first->second;
      if (!may_broadcast(extent, operand.shape[axis]) ||
          !may_equal(operand.shape[labels.find(labels[axis])], operand.shape[axis])) {
        fail("einsum", "axis ", axis, " of ", operand, " does not match the extent ", extent, " of its label");
      }
      extent = broadcast_extent(extent, operand.shape[axis]);
    }
    widest = std::max(widest, ellipsis);
    all += labels;
  }
  equation.result = spelled_out(arrow == std::string::npos ? "..." : std::string_view(text).substr(arrow + 2), widest);
  for (const auto& [label, extent] : equation.extents) {
    if (arrow == std::string::npos && label > '9' && std::count(all.begin(), all.end(), label) == 1)
      equation.result += label;
  }
  require_result_rank("einsum", equation.result.size());
  for (const char label : equation.result) {
    if (!has(all, label) || equation.result.find(label) != equation.result.rfind(label)) {
      fail("einsum", "the result's label '", std::string(1, label), "' is repeated or in no term");
    }
  }
  return equation;
}

inline ValueType infer(const Attributes& attributes, Types operands) {
  require_one_type("einsum", operands);
  require_numbers("einsum", operands[0]);
  const Equation equation = parse(attributes.text("equation"), operands);
  ValueType result = {operands[0].type, {}};
  for (const char label : equation.result) result.shape.push_back(equation.extents.at(label));
  return result;
}

/// A value, and the label of each of its axes.
struct Term {
  Value value;
  std::string labels;

  Index axis_of(char label) const { return static_cast<Index>(labels.find(label)); }

  Value in_order(const std::string& wanted) const {
    Integers order;
    for (const char label : wanted) order.push_back(axis_of(label));
    return value.permute(order);
  }

  /// Takes the diagonal of axes that share a label, and drops those that only broadcast.
  void simplify(const Equation& equation) {
    for (std::size_t axis = labels.size(); axis-- > 0;) {
      const Index first = axis_of(labels[axis]), last = static_cast<Index>(axis);
      if (value.extent(last) != equation.extents.at(labels[axis])) {
        value = value.squeeze({last});
      } else if (first != last) {
        const Value positions =
            value.builder()[value.builder().graph.add("arange", {}, {{"stop", value.extent(last)}})];
        value =
            compose::make("gather", {value, positions, positions}, {{"axes", Integers{first, last}}, {"place", first}});
      } else {
        continue;
      }
      labels.erase(axis, 1);
    }
  }

  void sum_all_but(const std::string& needed) {
    Integers axes;
    for (const char label : labels) {
      if (!has(needed, label)) axes.push_back(axis_of(label));
    }
    if (!axes.empty()) value = value.reduce("sum", axes, false);
    std::erase_if(labels, [&](char label) { return !has(needed, label); });
  }
};

inline Term contracted(const Equation& equation, Term a, Term b, const std::string& needed) {
  a.sum_all_but(needed + b.labels);
  b.sum_all_but(needed + a.labels);
  std::string batch, rows, depth, cols;
  for (const char label : a.labels) (!has(b.labels, label) ? rows : (has(needed, label) ? batch : depth)) += label;
  for (const char label : b.labels) {
    if (!has(a.labels, label)) cols += label;
  }
  const auto extents_of = [&](const std::string& labels) {
    Dims extents;
    for (const char label : labels) extents.push_back(equation.extents.at(label));
    return extents;
  };
  const auto matrices = [&](const Term& term, const std::string& down, const std::string& across) {
    Integers shape =
        batch.size() + 2 > max_rank ? Integers{extents_of(batch).product()} : compose::listed(extents_of(batch));
    shape.insert(shape.end(), {extents_of(down).product(), extents_of(across).product()});
    return term.in_order(batch + down + across).reshape(shape);
  };
  const Value left = matrices(a, rows, depth), right = matrices(b, depth, cols);
  const std::string labels = batch + rows + cols;
  return {(depth.empty() ? left * right : left.with("matmul", right)).reshape(compose::listed(extents_of(labels))),
          labels};
}

inline ValueId expand(Graph& graph, const Attributes& attributes, std::span<const ValueId> given) {
  compose::Builder builder(graph);
  const std::vector<ValueId> operands(given.begin(), given.end());
  std::vector<ValueType> types(operands.size());
  for (std::size_t place = 0; place < operands.size(); ++place) types[place] = graph.type_of(operands[place]);
  const Equation equation = parse(attributes.text("equation"), types);
  Term product;
  for (std::size_t place = 0; place < operands.size(); ++place) {
    // Partial results of 16-bit floats may overflow where the whole does not.
    Term term{builder[operands[place]].cast(computed_in(types[0].type)), equation.terms[place]};
    term.simplify(equation);
    std::string needed = equation.result;
    for (std::size_t later = place + 1; later < operands.size(); ++later) needed += equation.terms[later];
    product = place == 0 ? term : contracted(equation, product, term, needed);
  }
  product.sum_all_but(equation.result);
  return product.in_order(equation.result).cast(types[0].type).id();
}

}  // namespace einsum_rules

void add_einsum_operation(OperationList& list) {
  list.push_back({.name = "einsum",
                  .code = "Einsum",
                  .role = Role::composite,
                  .most_operands = einsum_rules::most_operands,
                  .defaults =
                      [] {
                        return Attributes{{"equation", ""}};
                      },
                  .infer = einsum_rules::infer,
                  .expand = einsum_rules::expand});
}

}  // namespace weft::detail
