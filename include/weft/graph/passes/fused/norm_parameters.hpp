#pragma once

#include <cstddef>
#include <utility>

#include "weft/graph/passes/fused/matcher.hpp"

namespace weft::detail::fused {

/// A product after a bare norm is its gamma, and a sum after a layer norm that has none is its beta.
inline ValueId absorb_norm_parameter(Matcher& m, ValueId root) {
  const bool scales = m[root].is("multiply");
  if (!scales && !m[root].is("add")) return no_value;
  for (const auto& [id, parameter] : m.either_order(root)) {
    const bool centres = m.is_inner(id, "layer_norm");
    if (!centres && !(scales && m.is_inner(id, "rms_norm"))) continue;
    GraphNode norm = m[id];
    if (scales ? norm.inputs.size() > 1 : norm.attributes.flag("has_beta")) continue;
    const Dims extents = last_extents(norm.result.shape, static_cast<std::size_t>(norm.attributes.integer("rank")));
    if (!all_static(extents) || m.shape(parameter) != aligned_shape(extents, m.shape(parameter).size())) continue;
    norm.inputs.push_back(m.reshape(parameter, extents));
    if (centres) norm.attributes.set(scales ? "has_gamma" : "has_beta", true);
    return m.graph.add(std::move(norm));
  }
  return no_value;
}

}  // namespace weft::detail::fused
