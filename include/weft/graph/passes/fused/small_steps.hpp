#pragma once

#include "weft/graph/passes/fused/matcher.hpp"

// Rewrites that leave the recognisers fewer spellings to know.

namespace weft::detail::fused {

/// Of reshapes in a row only the last matters, and not even that if it restores the shape.
inline ValueId merge_reshapes(Matcher& m, ValueId root) {
  if (!m.is_reshape(root) || !m.is_static(root)) return no_value;
  const ValueId x = m.operand(root);
  return m.is_reshape(x) || m.shape(x) == m.shape(root) ? m.reshape(x, m.shape(root)) : no_value;
}

/// ONNX has only Pow for a square or a cube, which costs thirty times as much.
inline ValueId expand_power(Matcher& m, ValueId root) {
  if (!m[root].is("pow") || !is_floating(m.type(root))) return no_value;
  const ValueId x = m.operand(root);
  const std::optional<double> exponent = m.number(m.operand(root, 1));
  if (exponent == 2) return m.add("square", {x});
  // The square would be rounded to 16 bits.
  if (exponent == 3 && !is_short_float(m.type(root))) return m.add("multiply", {m.add("square", {x}), x});
  return no_value;
}

}  // namespace weft::detail::fused
