#pragma once

#include <charconv>
#include <cstdint>
#include <iterator>
#include <ostream>
#include <string>
#include <vector>

#include "weft/graph/operation.hpp"
#include "weft/graph/print.hpp"
#include "weft/io/text.hpp"

namespace weft {
namespace detail::graph_printing {

inline constexpr Index most_shown_elements = 8;
inline constexpr std::size_t longest_label_line = 160;

inline std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) text.append(&part == parts.data() ? "" : separator).append(part);
  return text;
}

inline std::string reference(ValueId id) { return "%" + std::to_string(id); }

/// Nothing if there are many.
inline std::string elements_text(const AnyConstant& constant) {
  if (constant.size() > most_shown_elements) return {};
  const DType type = constant.dtype();
  std::vector<std::string> numbers;
  if (is_floating(type)) {
    for (const double number : reals_of(constant)) {
      char digits[32];
      numbers.emplace_back(digits, type == DType::float64
                                       ? std::to_chars(digits, std::end(digits), number).ptr
                                       : std::to_chars(digits, std::end(digits), static_cast<float>(number)).ptr);
    }
  } else {
    for (const Index number : integers_of(constant)) {
      numbers.push_back(is_unsigned(type) ? std::to_string(static_cast<std::uint64_t>(number))
                                          : std::to_string(number));
    }
  }
  return constant.rank() == 0 ? numbers[0] : "[" + joined(numbers, ", ") + "]";
}

inline std::string setting(const std::string& name, const Attribute& attribute) {
  return printable(name + "=" + to_string(attribute));
}

inline std::vector<std::string> chosen_attributes(const GraphNode& node) {
  const Operation* operation = find_operation(node.op);
  const Attributes defaults =
      operation != nullptr && operation->defaults != nullptr ? operation->defaults() : Attributes{};
  std::vector<std::string> settings;
  for (const auto& [name, attribute] : node.attributes) {
    const Attribute* usual = defaults.find(name);
    if (usual == nullptr || !(*usual == attribute)) settings.push_back(setting(name, attribute));
  }
  return settings;
}

/// With inputs as their callers see them.
inline std::vector<ValueType> shown_types(const Graph& graph) {
  std::vector<ValueType> types;
  types.reserve(graph.size());
  for (const GraphNode& node : graph.nodes()) types.push_back(node.result);
  for (const Port& input : graph.inputs()) types[input.value] = graph.type_of(input);
  return types;
}

inline std::string node_text(const GraphNode& node) {
  if (node.op == "input") return node.op;
  if (node.op == "const") {
    const std::string elements = elements_text(node.value);
    return elements.empty() ? node.op : node.op + " " + elements;
  }
  std::vector<std::string> arguments;
  for (const ValueId operand : node.operands()) arguments.push_back(reference(operand));
  for (const std::string& name : node.late) arguments.push_back(name + "=" + reference(node.inputs[arguments.size()]));
  for (std::string& chosen : chosen_attributes(node)) arguments.push_back(std::move(chosen));
  return node.op + "(" + joined(arguments, ", ") + ")";
}

/// Graphviz reads escapes such as `\N` and entities such as `&lt;` in a label, and refuses a very long one.
inline std::string label(const std::vector<std::string>& lines) {
  std::vector<std::string> escaped;
  for (const std::string& line : lines) {
    if (line.empty()) continue;
    escaped.push_back(dot_escaped(line.substr(0, longest_label_line)) +
                      (line.size() > longest_label_line ? "..." : ""));
  }
  return "label=\"" + joined(escaped, "\\n") + "\"";
}

inline std::string dot_node(ValueId id, const GraphNode& node, const ValueType& type) {
  std::vector<std::string> lines = chosen_attributes(node);
  lines.insert(lines.begin(), {node.op, node.name, node.op == "const" ? elements_text(node.value) : ""});
  lines.push_back(to_string(type));
  const char* style = node.op == "input" ? ", shape=ellipse" : (node.op == "const" ? ", style=dashed" : "");
  std::string text = "  n" + std::to_string(id) + " [" + label(lines) + style + "];\n";
  const std::size_t operands = node.operands().size();
  for (std::size_t place = 0; place < node.inputs.size(); ++place) {
    text += "  n" + std::to_string(node.inputs[place]) + " -> n" + std::to_string(id);
    if (place >= operands) text += " [" + label({node.late[place - operands]}) + ", style=dotted]";
    if (place < operands && operands > 1) text += " [" + label({std::to_string(place)}) + "]";
    text += ";\n";
  }
  return text;
}

}  // namespace detail::graph_printing

std::string to_string(const Graph& graph) {
  using namespace detail::graph_printing;
  std::string text;
  for (const auto& [name, attribute] : graph.target)
    text += (text.empty() ? "target " : " ") + setting(name, attribute);
  if (!text.empty()) text += "\n";
  const std::vector<ValueType> types = shown_types(graph);
  for (ValueId id = 0; id < graph.size(); ++id) {
    const GraphNode& node = graph[id];
    text += reference(id) + " = " + node_text(node) + " : " + to_string(types[id]);
    text += node.name.empty() ? "\n" : " " + detail::in_quotes(node.name) + "\n";
  }
  for (const Port& output : graph.outputs()) {
    text += "output " + reference(output.value) + " : " + to_string(graph.type_of(output)) + " " +
            detail::in_quotes(output.name) + "\n";
  }
  return text;
}

std::ostream& operator<<(std::ostream& out, const Graph& graph) { return out << to_string(graph); }

std::string to_dot(const Graph& graph) {
  using namespace detail::graph_printing;
  std::string text = "digraph weft {\n  node [shape=box];\n";
  const std::vector<ValueType> types = shown_types(graph);
  for (ValueId id = 0; id < graph.size(); ++id) text += dot_node(id, graph[id], types[id]);
  for (std::size_t place = 0; place < graph.outputs().size(); ++place) {
    const Port& output = graph.outputs()[place];
    const std::string id = "out" + std::to_string(place);
    text += "  " + id + " [" + label({"output", output.name, to_string(graph.type_of(output))}) + ", shape=ellipse];\n";
    text += "  n" + std::to_string(output.value) + " -> " + id + ";\n";
  }
  return text + "}\n";
}

}  // namespace weft
