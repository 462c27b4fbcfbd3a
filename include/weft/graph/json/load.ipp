#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weft/graph/json.hpp"
#include "weft/graph/json/constants_file.hpp"
#include "weft/graph/json/values.hpp"
#include "weft/graph/operation.hpp"

namespace weft {
namespace detail::graph_json {

inline constexpr std::size_t target_limit = 64;

inline ValueType read_type(std::string_view where, const Field& node) {
  ValueType type = {DType::boolean, {}};
  const std::string name = node["type"].text();
  while (to_string(type.type) != name) {
    type.type = static_cast<DType>(static_cast<int>(type.type) + 1);
    if (type.type == DType::invalid) fail(where, "unknown type \"", excerpt(name), "\"");
  }
  node["shape"].for_each([&](const Field& extent) {
    if (type.rank() == max_rank) fail(where, "the rank is over the limit of ", max_rank);
    if (!extent.json().is_null() && extent.integer() < 0) extent.refuse("a list of extents from 0, or null if unknown");
    type.shape.push_back(extent.json().is_null() ? dyn : extent.integer());
  });
  return type;
}

inline const Operation& read_operation(std::string_view where, const Field& node, std::string_view code) {
  const auto has_code = [&](const Operation* operation) {
    return code.starts_with(code_prefix) && code.substr(code_prefix.size()) == operation->code;
  };
  const std::string function = node.has("function") ? node["function"].text() : "";
  if (const Operation* named = find_operation(function); named != nullptr && has_code(named)) return *named;
  if (std::none_of(all_operations().begin(), all_operations().end(), has_code)) {
    fail(where, "unknown code \"", excerpt(code), "\"");
  }
  fail(where, code, " has no function \"", excerpt(node["function"].text()), "\"");
}

/// Every attribute must be there, since a default in place of a lost one would be another model.
inline Attributes read_attributes(const Field& given, const Operation& operation,
                                  const std::vector<std::string>& late) {
  const Attributes defaults = operation.defaults == nullptr ? Attributes{} : operation.defaults();
  Attributes attributes;
  for (const auto& [name, value] : given.members()) {
    const Attribute* like = defaults.find(name);
    if (like == nullptr && name != "unsigned") given.refuse_member(name);
    attributes.set(name, like == nullptr ? given[name].integers() : given[name].attribute(*like));
  }
  for (const auto& [name, like] : defaults) {
    if (std::find(late.begin(), late.end(), name) == late.end()) static_cast<void>(given[name]);
  }
  return attributes;
}

/// Adds a file's nodes to a graph, each after those that it uses.
class Reader {
 public:
  Reader(std::string_view where, const Field& root, const Safetensors& constants)
      : where_(where), constants_(constants) {
    root["nodes"].for_each([&](const Field& item) {
      const std::string place = std::string(where_) + ": item " + std::to_string(nodes_.size()) + " of \"nodes\"";
      nodes_.push_back({Field(item.json(), place)["id"].integer(), &item.json()});
    });
    std::sort(nodes_.begin(), nodes_.end(), [](const Saved& a, const Saved& b) { return a.id < b.id; });
    for (std::size_t place = 0; place < nodes_.size(); ++place) {
      if (place > 0 && nodes_[place].id == nodes_[place - 1].id)
        fail(where_, "two nodes have the id ", nodes_[place].id);
      const std::string context = context_of(nodes_[place]);
      const Field node(*nodes_[place].json, context);
      if (!node.has("inputs")) continue;
      node["inputs"].for_each([&](const Field& input) { nodes_[place].uses.push_back(place_of(context, input)); });
    }
    read_inputs(root["inputs"]);
    for (std::size_t place = 0; place < nodes_.size(); ++place) add_with_all_it_uses(place);
    root["outputs"].for_each([&](const Field& item) {
      Port port = read_port(item, "output");
      in_context(where_, [&] { graph.add_output(std::move(port.name), nodes_[port.value].value, port.is_unsigned); });
    });
  }

  Graph graph;

 private:
  struct Saved {
    Index id;
    const Json* json;
    std::vector<std::size_t> uses = {};  ///< places in `nodes_`
    std::size_t next_use = 0;
    bool entered = false;
    std::optional<Port> port = {};
    ValueId value = no_value;
  };

  template <class Work>
  static void in_context(std::string_view context, const Work& work) {
    explain_failure(work, [&](std::string_view cause) { fail(context, cause); });
  }

  std::string context_of(const Saved& node) const { return std::string(where_) + ": node " + std::to_string(node.id); }

  std::size_t place_of(std::string_view context, const Field& reference) const {
    const Index id = reference.integer();
    const auto found =
        std::partition_point(nodes_.begin(), nodes_.end(), [&](const Saved& node) { return node.id < id; });
    if (found == nodes_.end() || found->id != id) fail(context, "dangling input: there is no node ", id);
    return static_cast<std::size_t>(found - nodes_.begin());
  }

  /// Its value is a place in `nodes_`.
  Port read_port(const Field& item, std::string_view kind) const {
    item.allow_only({"name", "node", "unsigned"});
    std::string name = item["name"].text();
    const std::string context = std::string(where_).append(": ").append(kind) + " \"" + excerpt(name) + "\"";
    const Field port(item.json(), context);
    return {std::move(name), static_cast<ValueId>(place_of(context, port["node"])),
            port.has("unsigned") && port["unsigned"].flag()};
  }

  void read_inputs(const Field& inputs) {
    std::optional<std::size_t> previous;
    inputs.for_each([&](const Field& item) {
      const Port port = read_port(item, "input");
      Saved& node = nodes_[port.value];
      const std::string context = context_of(node);
      const Field fields(*node.json, context);
      if (node.port || fields["code"].text() != input_code) {
        fail(context, "input \"", excerpt(port.name), "\" needs an ", input_code, " node of its own");
      }
      fields.allow_only({"id", "code", "type", "shape"});
      node.port = port;
      if (previous) node.uses.push_back(*previous);  // so that the inputs keep their order
      previous = port.value;
    });
  }

  void add_with_all_it_uses(std::size_t first) {
    if (nodes_[first].entered) return;
    std::vector<std::size_t> path = {first};
    while (!path.empty()) {
      Saved& node = nodes_[path.back()];
      node.entered = true;
      if (node.next_use == node.uses.size()) {
        add(node);
        path.pop_back();
        continue;
      }
      const std::size_t place = node.uses[node.next_use++];
      const Saved& used = nodes_[place];
      if (!used.entered) {
        path.push_back(place);
      } else if (used.value == no_value) {
        fail(context_of(node), "a cycle: it uses node ", used.id, ", which depends on it");
      }
    }
  }

  void add(Saved& saved) {
    const std::string context = context_of(saved);
    const Field fields(*saved.json, context);
    const std::string code = fields["code"].text();
    GraphNode node = {.result = read_type(context, fields), .name = fields.has("name") ? fields["name"].text() : ""};
    if (code == input_code) {
      if (!saved.port) fail(context, "it is an ", input_code, ", but \"inputs\" does not list it");
      in_context(context,
                 [&] { saved.value = graph.add_input(saved.port->name, node.result, saved.port->is_unsigned); });
    } else if (code == constant_code) {
      fields.allow_only({"id", "code", "type", "shape", "name", "tensor"});
      saved.value = graph.add_constant(constant(context, fields["tensor"].text(), node.result), std::move(node.name));
    } else {
      const Operation& operation = read_operation(context, fields, code);
      fields.allow_only({"id", "code", "type", "shape", "name", "function", "inputs", "late", "attributes"});
      node.op = operation.name;
      fields["inputs"].for_each(
          [&](const Field&) { node.inputs.push_back(nodes_[saved.uses[node.inputs.size()]].value); });
      if (fields.has("late")) fields["late"].for_each([&](const Field& name) { node.late.push_back(name.text()); });
      const Json none = Json::object();
      const Field given = fields.has("attributes") ? fields["attributes"] : Field(none, context, "attributes");
      node.attributes = read_attributes(given, operation, node.late);
      in_context(context, [&] { saved.value = graph.add(std::move(node)); });
    }
  }

  AnyConstant constant(std::string_view context, const std::string& name, const ValueType& declared) const {
    if (!constants_.contains(name)) fail(context, "the constants have no tensor \"", excerpt(name), "\"");
    AnyConstant value = constants_.at(name);
    const ValueType stored = {value.dtype(), value.shape()};
    if (stored != declared) fail(context, "it is ", declared, ", but tensor \"", excerpt(name), "\" is ", stored);
    return value;
  }

  std::string_view where_;
  const Safetensors& constants_;
  std::vector<Saved> nodes_;
};

inline void check_format(std::string_view where, const Field& root) {
  if (!root.json().is_object() || !root.has("format")) fail(where, "not a weft graph: field \"format\" is missing");
  if (root["format"].text() != format_name) root["format"].refuse("\"weft\"");
  if (const Index version = root["version"].integer(); version != format_version) {
    fail(where, "unknown format version ", version, "; this weft reads version ", format_version);
  }
  root.allow_only({"format", "version", "constants", "target", "inputs", "outputs", "nodes"});
}

inline Attributes read_target(std::string_view where, const Field& given) {
  if (given.members().size() > target_limit) fail(where, "the target has more than ", target_limit, " fields");
  Attributes target;
  for (const auto& [name, value] : given.members()) target.set(name, given[name].text());
  return target;
}

}  // namespace detail::graph_json

Graph load_json(const std::filesystem::path& path) {
  using namespace detail::graph_json;
  const std::string where = detail::file_context("load_json", path);
  for (;;) {
    const detail::MappedFile file = detail::map_file(where, path);
    const Document document(where, file.contents);
    const Field root(document.root, where);
    check_format(where, root);
    std::optional<Safetensors> constants = Safetensors();
    if (root.has("constants")) {
      const Field named = root["constants"];
      named.allow_only({"file", "id"});
      const std::string name = named["file"].text();
      constants = open_constants(where, path, name, named["id"].text());
      if (!constants && detail::map_file(where, path).contents != file.contents) continue;  // it was just saved again
      if (!constants)
        detail::fail(where, "the constants file \"", detail::excerpt(name), "\" is missing from its folder");
    }
    Graph graph = std::move(Reader(where, root, *constants).graph);
    if (root.has("target")) graph.target = read_target(where, root["target"]);
    return graph;
  }
}

std::vector<std::filesystem::path> json_data_files(const std::filesystem::path& path) {
  using namespace detail::graph_json;
  const std::string where = detail::file_context("json_data_files", path);
  const Document document(where, detail::map_file(where, path).contents);
  const Field root(document.root, where);
  check_format(where, root);
  if (!root.has("constants")) return {};
  const std::string name = root["constants"]["file"].text();
  const fs::path target = detail::follow_links(where, path);
  if (target == path) return {path.parent_path() / name};
  return {target.parent_path() / name, path.parent_path() / name};
}

}  // namespace weft
