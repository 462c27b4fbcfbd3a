#pragma once

#include <iosfwd>
#include <string>

#include "weft/graph/graph.hpp"

namespace weft {

/// One line for each node and output. Attributes that have their default values are left out.
std::string to_string(const Graph& graph);
std::ostream& operator<<(std::ostream& out, const Graph& graph);

/// The graph in Graphviz's language.
std::string to_dot(const Graph& graph);

}  // namespace weft
