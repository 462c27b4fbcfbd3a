#pragma once

#include <filesystem>

#include "weft/graph/graph.hpp"

namespace weft {

/// Reads an ONNX model. Aligned weights stay in the mapped file, which the graph keeps alive. A model that is not
/// supported is refused with all that it needs in one message.
Graph load_onnx(const std::filesystem::path& path);

}  // namespace weft
