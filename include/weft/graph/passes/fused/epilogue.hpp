#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "weft/graph/operation.hpp"
#include "weft/graph/passes/fused/matcher.hpp"

// A matmul or convolution takes the elementwise nodes after it as its epilogue, but not across a view. GPT-2 has a
// reshape after each product, and ConvNeXt a permute before each residual.

namespace weft::detail::fused {

inline bool is_rearrangement(const Matcher& m, ValueId id) { return m.is_reshape(id) || m[id].is("permute"); }

/// Whether private views and elementwise nodes lead back to a kernel that takes an epilogue.
inline bool follows_tiled_kernel(const Matcher& m, ValueId id, int depth = 6) {
  const GraphNode& node = m[id];
  if (depth == 0 || !m.is_private(id)) return false;
  if (is_rearrangement(m, id)) return follows_tiled_kernel(m, node.inputs[0], depth - 1);
  if (!has_role(node, Role::elementwise)) return has_role(node, Role::tiled);
  return std::any_of(node.inputs.begin(), node.inputs.end(), [&](ValueId input) {
    return m.shape(input) == node.result.shape && follows_tiled_kernel(m, input, depth - 1);
  });
}

/// What stands beside the operand of `view` as `other` stands beside its result, or `no_value` if no view gives that.
inline ValueId before_view(Matcher& m, ValueId view, ValueId other) {
  const Dims from = m.shape(m.operand(view)), to = m.shape(view), own = aligned_shape(m.shape(other), to.size());
  if (own.product() == 1) return m.reshape(other, {});
  if (m[view].is("permute")) return m.permute(m.reshape(other, own), inverse_order(m.order_of(view)));
  if (own == to) return m.reshape(other, from);
  const Dims kept = last_extents(own, common_suffix(from, to));
  return kept.product() == own.product() ? m.reshape(other, kept) : no_value;
}

/// Adds `node` before the view that is its operand at `position`, and before any views that this one reads.
inline ValueId add_before_views(Matcher& m, GraphNode node, std::size_t position, int depth = 4) {
  const ValueId view = node.inputs[position];
  if (depth == 0 || !is_rearrangement(m, view)) return m.graph.add(std::move(node));
  if (!m.is_static(m.operand(view))) return no_value;
  for (ValueId& input : node.inputs) {
    input = input == view ? m.operand(view) : before_view(m, view, input);
    if (input == no_value) return no_value;
  }
  node.result = {};
  const ValueId moved = add_before_views(m, std::move(node), position, depth - 1);
  if (moved == no_value) return no_value;
  return m[view].is("permute") ? m.permute(moved, m.order_of(view)) : m.reshape(moved, m.shape(view));
}

inline ValueId move_before_views(Matcher& m, ValueId root) {
  if (!has_role(m[root], Role::elementwise) || !m[root].late.empty() || has_side_effects_when_run(m[root]))
    return no_value;
  std::size_t position = m[root].inputs.size();
  for (std::size_t place = 0; place < m[root].inputs.size(); ++place) {
    const ValueId input = m.operand(root, place);
    if (!m.is_static(input)) return no_value;
    if (m.shape(input) != m.shape(root) || !follows_tiled_kernel(m, input)) continue;
    // It is part of an epilogue already.
    if (!is_rearrangement(m, input)) return no_value;
    position = place;
  }
  return position == m[root].inputs.size() ? no_value : add_before_views(m, m[root], position);
}

}  // namespace weft::detail::fused
