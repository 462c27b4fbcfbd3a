#pragma once

#include <bit>
#include <cstdio>
#include <string>

#include "weft/io/text.hpp"
#include "weft/quant/constraint_graph.hpp"

namespace weft::quant {

std::string ConstraintGraph::label(Id id) const {
  const Vertex& vertex = vertices_[id];
  if (vertex.kind == Vertex::Kind::solve_uniform) return "SolveUniform";
  if (vertex.kind == Vertex::Kind::propagate_explicit_scale) return "PropagateExplicitScale";
  std::string text = vertex.kind == Vertex::Kind::result
                         ? "Result<" + vertex.op + ">"
                         : "Operand<" + vertex.op + "," + std::to_string(vertex.position) + ">";
  const Metadata& metadata = vertex.metadata;
  if (metadata.range) {
    char range[96];
    std::snprintf(range, sizeof(range), " [%.6g, %.6g] salience %d", metadata.range->value.low,
                  metadata.range->value.high, static_cast<int>(metadata.range->salience));
    text += range;
  }
  const char* separator = " disabled ";
  for (std::uint32_t left = metadata.disabled; left != 0; left &= left - 1, separator = ",") {
    text += separator + std::to_string(std::countr_zero(left));
  }
  return metadata.selected ? text + " " + to_string(*metadata.selected) : text;
}

std::string ConstraintGraph::to_dot() const {
  std::string text = "digraph constraints {\n  rankdir=LR;\n";
  for (Id id = 0; id < size(); ++id) {
    const Vertex& vertex = vertices_[id];
    if (!vertex.is_anchor() && vertex.outgoing.empty()) continue;
    const char* style = vertex.kind == Vertex::Kind::operand
                            ? "shape=box"
                            : (vertex.is_anchor() ? "shape=box, style=rounded" : "shape=ellipse, style=dashed");
    text += "  n" + std::to_string(id) + " [" + style + ", label=\"" + detail::dot_escaped(label(id)) + "\"];\n";
    for (const Id to : vertex.outgoing) text += "  n" + std::to_string(id) + " -> n" + std::to_string(to) + ";\n";
  }
  return text + "}\n";
}

}  // namespace weft::quant
