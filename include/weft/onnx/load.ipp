#pragma once

#include <set>
#include <string>
#include <string_view>
#include <unordered_set>

#include "weft/graph/rebuilder.hpp"
#include "weft/io/file.hpp"
#include "weft/onnx/importer.hpp"
#include "weft/onnx/load.hpp"

namespace weft {
namespace detail::onnx::loading {

/// Gives `use(model, store)`. Every error names the file.
template <class Use>
auto with_parsed(std::string_view function, const std::filesystem::path& path, const Use& use) {
  try {
    TensorStore store(path);
    ModelMessage model = parse_model(store.model_bytes());
    return use(model, store);
  } catch (const Error& error) {
    fail(file_context(function, path), cause_of(error));
  }
}

/// Gives `use(model, imported)`.
template <class Use>
auto with_model(std::string_view function, const std::filesystem::path& path, const Use& use) {
  return with_parsed(function, path, [&](ModelMessage& model, TensorStore& store) {
    check_nesting(model);
    sort_nodes(model);
    return use(model, import_model(model, store));
  });
}

inline std::set<std::string> data_locations(const ModelMessage& model, const TensorStore& /*store*/) {
  std::set<std::string> locations;
  for (const TensorMessage& tensor : model.tensors) {
    for (const auto& [key, value] : tensor.external) {
      if (tensor.is_external && key == "location") locations.emplace(value);
    }
  }
  return locations;
}

inline Graph needed_part(const ModelMessage& /*model*/, const Imported& imported) {
  imported.findings.throw_if_any();
  Rebuilder needed(imported.graph);
  for (ValueId id = 0; id < imported.graph.size(); ++id) needed.copy(id);
  return needed.finish();
}

inline OnnxSummary::Port summary_of(const PortMessage& port) {
  std::string type = port.container.empty() ? element_type_name(port.element_type) : std::string(port.container);
  if (port.shape) {
    std::string extents;
    for (const Index extent : *port.shape)
      extents.append(extents.empty() ? "" : ", ").append(extent == dyn ? "?" : std::to_string(extent));
    type.append("[").append(extents).append("]");
  }
  return {std::string(port.name), type};
}

inline OnnxSummary summarize(const ModelMessage& model, const Imported& imported) {
  if (imported.findings.has_fault()) imported.findings.throw_if_any();
  const GraphMessage& main = model.graphs[0];
  std::unordered_set<std::string_view> constants;
  for (const std::size_t tensor : main.initializers) constants.insert(model.tensors[tensor].name);
  OnnxSummary summary;
  for (const PortMessage& input : main.inputs) {
    if (!constants.contains(input.name)) summary.inputs.push_back(summary_of(input));
  }
  for (const PortMessage& output : main.outputs) summary.outputs.push_back(summary_of(output));
  for (const NodeMessage& node : main.nodes) ++summary.operators[operator_name(node)];
  summary.unsupported = imported.findings.unsupported();
  return summary;
}

}  // namespace detail::onnx::loading

Graph load_onnx(const std::filesystem::path& path) {
  return detail::onnx::loading::with_model("load_onnx", path, detail::onnx::loading::needed_part);
}

OnnxSummary inspect_onnx(const std::filesystem::path& path) {
  return detail::onnx::loading::with_model("inspect_onnx", path, detail::onnx::loading::summarize);
}

std::vector<std::filesystem::path> onnx_data_files(const std::filesystem::path& path) {
  using namespace detail::onnx::loading;
  std::vector<std::filesystem::path> files;
  for (const std::string& location : with_parsed("onnx_data_files", path, data_locations)) {
    files.push_back(path.parent_path() / std::filesystem::path(location).lexically_normal());
  }
  return files;
}

}  // namespace weft
