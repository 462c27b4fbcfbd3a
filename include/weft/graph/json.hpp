#pragma once

#include <filesystem>
#include <vector>

#include "weft/graph/graph.hpp"

// A saved graph is a JSON file and, beside it, a safetensors file of its constants: see docs/graph-format.md.

namespace weft {

/// Replaces both files in one step: whenever it fails or is interrupted, the earlier graph still loads.
void save_json(const std::filesystem::path& path, const Graph& graph);

/// The constants stay in the mapped file, which the graph keeps alive.
Graph load_json(const std::filesystem::path& path);

/// Where `load_json` looks for a graph's constants: nowhere if it has none, and in two places if the JSON is a link.
std::vector<std::filesystem::path> json_data_files(const std::filesystem::path& path);

}  // namespace weft
