#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "weft/graph/graph.hpp"

namespace weft {

/// Reads an ONNX model. Aligned weights stay in the mapped file, which the graph keeps alive. A model that is not
/// supported is refused with all that it needs in one message.
Graph load_onnx(const std::filesystem::path& path);

/// An ONNX model as its file declares it.
struct OnnxSummary {
  struct Port {
    std::string name;
    std::string type;  ///< such as "float32[?, 3]"
  };

  std::vector<Port> inputs, outputs;
  /// How many nodes of the main graph have each operator.
  std::map<std::string, std::size_t> operators;
  /// One line for each operator, attribute value and type that stops `load_onnx`.
  std::vector<std::string> unsupported;
};

/// Describes a model even if it is not supported. It throws for a damaged one, as `load_onnx` does.
OnnxSummary inspect_onnx(const std::filesystem::path& path);

/// The files that a model names for its external data, each once, whether or not they exist. It reads no weights.
std::vector<std::filesystem::path> onnx_data_files(const std::filesystem::path& path);

}  // namespace weft
