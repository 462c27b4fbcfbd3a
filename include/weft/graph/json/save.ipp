#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "weft/graph/json.hpp"
#include "weft/graph/json/constants_file.hpp"
#include "weft/graph/json/values.hpp"
#include "weft/graph/operation.hpp"

namespace weft {
namespace detail::graph_json {

/// An object on one line, whose fields keep their order.
class Line {
 public:
  Line& add(std::string_view name, const Json& value) {
    text_.append(text_.empty() ? "{\"" : ", \"").append(name).append("\": ").append(value.dump());
    return *this;
  }
  std::string text() const { return text_ + "}"; }

 private:
  std::string text_;
};

/// The tensors to save. Constants that share their elements share an entry.
class ConstantTable {
 public:
  std::vector<NamedTensor> entries;

  const std::string& name_of(const AnyConstant& constant) {
    const Dims& shape = constant.shape();
    const auto [found, is_new] =
        places_.try_emplace({constant.elements().data, constant.dtype(), {shape.begin(), shape.end()}}, entries.size());
    if (is_new) entries.emplace_back(std::to_string(entries.size()), constant);
    return entries[found->second].name;
  }

 private:
  std::map<std::tuple<const std::byte*, DType, Integers>, std::size_t> places_;
};

inline std::string node_line(ValueId id, const GraphNode& node, ConstantTable& constants) {
  Line line;
  line.add("id", id);
  if (node.op == "input") {
    line.add("code", input_code);
  } else if (node.op == "const") {
    line.add("code", constant_code).add("tensor", constants.name_of(node.value));
  } else {
    line.add("code", std::string(code_prefix).append(operation_named(node.op).code)).add("function", node.op);
    line.add("inputs", node.inputs);
    if (!node.late.empty()) line.add("late", node.late);
    if (node.attributes.size() > 0) line.add("attributes", encoded(node.attributes));
  }
  Json shape = Json::array();
  for (const Index extent : node.result.shape) shape.push_back(extent == dyn ? Json() : Json(extent));
  line.add("type", to_string(node.result.type)).add("shape", shape);
  if (!node.name.empty() && node.op != "input") line.add("name", encoded(node.name));
  return line.text();
}

inline void append_item(std::string& list, const std::string& item) {
  list.append(list.empty() ? "\n    " : ",\n    ").append(item);
}

inline std::string ports_text(const std::vector<Port>& ports) {
  std::string list;
  for (const Port& port : ports) {
    Line line;
    line.add("name", encoded(port.name)).add("node", port.value);
    if (port.is_unsigned) line.add("unsigned", true);
    append_item(list, line.text());
  }
  return list;
}

/// All that follows the field "constants".
inline std::string body_text(std::string_view where, const Graph& graph, ConstantTable& constants) {
  for (const auto& [name, attribute] : graph.target) {
    if (!is_utf8(name) || !std::holds_alternative<std::string>(attribute.value)) {
      fail(where, "the target's \"", excerpt(name), "\" must be text");
    }
  }
  std::string nodes;
  for (ValueId id = 0; id < graph.size(); ++id) append_item(nodes, node_line(id, graph[id], constants));
  const std::string target = graph.target.size() == 0 ? "" : "  \"target\": " + encoded(graph.target).dump() + ",\n";
  return target + "  \"inputs\": [" + ports_text(graph.inputs()) + "\n  ],\n  \"outputs\": [" +
         ports_text(graph.outputs()) + "\n  ],\n  \"nodes\": [" + nodes + "\n  ]\n}\n";
}

}  // namespace detail::graph_json

void save_json(const std::filesystem::path& path, const Graph& graph) {
  using namespace detail::graph_json;
  const std::string where = detail::file_context("save_json", path);
  ConstantTable table;
  const std::string body = body_text(where, graph, table);

  detail::AtomicFile json(where, path);
  std::string head = "{\n  \"format\": \"" + std::string(format_name) + "\",\n";
  head += "  \"version\": " + std::to_string(format_version) + ",\n";
  std::optional<NewConstants> constants;
  if (!table.entries.empty()) {
    constants.emplace(where, json, std::move(table.entries));
    head += "  \"constants\": " + Line().add("file", encoded(constants->name)).add("id", constants->id).text() + ",\n";
  }
  const std::string text = head + body;
  check_limits(where, text);
  json.append(text);
  json.flush();

  // Only now, with all else done, so that a process that is killed seldom leaves constants that nothing names.
  const std::string old_head = head_of(json.destination());
  if (constants) constants->commit();
  json.commit();
  if (constants) constants->keep();
  detail::flush_folder(detail::folder_of(json.destination()));
  remove_superseded_constants(json.destination(), old_head);
}

}  // namespace weft
