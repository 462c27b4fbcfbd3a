#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <utility>

#include "weft/graph/passes/fused/attention_masks.hpp"

// softmax(q k' * scale + mask) v

namespace weft::detail::fused {

/// Takes the numbers out of a value that private nodes scale and rearrange.
inline Scaled without_scales(Matcher& m, ValueId id, int depth = 8) {
  if (depth == 0 || !m.is_private(id)) return {id, 1};
  if (const std::optional<Scaled> scaled = m.as_scaled(id)) {
    const Scaled inner = without_scales(m, scaled->value, depth - 1);
    return {inner.value, inner.factor * scaled->factor};
  }
  if (!m.is_reshape(id) && !m[id].is("permute")) return {id, 1};
  const Scaled inner = without_scales(m, m.operand(id), depth - 1);
  if (inner.value == m.operand(id)) return {id, 1};
  GraphNode view = m[id];
  view.inputs[0] = inner.value;
  return {m.graph.add(std::move(view)), inner.factor};
}

/// Swaps the last two axes. Exporters do that between two reshapes, which would need a copy, so it undoes those too.
inline ValueId transposed(Matcher& m, ValueId id) {
  const auto swapping = [&](ValueId x) {
    return moving_axis(m.shape(x).size(), m.shape(x).size() - 2, m.shape(x).size() - 1);
  };
  const ValueId source = regroups_batch(m, id) ? m.operand(id) : id;
  return m.reshape(m.permute(source, swapping(source)), permuted(m.shape(id), swapping(id)));
}

/// The batch axes at their most divided, since splitting an axis never needs a copy.
inline Dims finest_batch(const Matcher& m, const Scores& scores, ValueId queries) {
  Dims batch = batch_of(m.shape(scores.product));
  if (regroups_batch(m, queries)) {
    const Dims source = batch_of(m.shape(m.operand(queries)));
    if (source.size() > batch.size() && source.product() == batch.product()) batch = source;
  }
  for (const ScoreMask& mask : scores.masks) {
    if (mask.batch.size() >= batch.size()) batch = mask.batch;
  }
  return batch;
}

inline ValueId recognize_attention(Matcher& m, ValueId root) {
  if (!m[root].is("matmul") || !is_floating(m.type(root))) return no_value;
  const ValueId left = m.operand(root), values = m.operand(root, 1);
  const ValueType scores_type = m.graph.type_of(left);
  if (!m.is_static(left) || !m.is_static(values) || scores_type.rank() < 2 || m.shape(values).size() < 2 ||
      scores_type.shape.product() == 0 || batch_of(m.shape(root)) != batch_of(scores_type.shape)) {
    return no_value;
  }
  const std::optional<Weights> weights = as_weights(m, left);
  if (!weights) return no_value;
  const Scores& scores = weights->scores;
  const Scaled queries = without_scales(m, m.operand(scores.product));
  const Scaled keys = without_scales(m, m.operand(scores.product, 1));
  const double scale = scores.scale * queries.factor * keys.factor;
  if (!std::isnormal(static_cast<float>(scale)) || m.shape(queries.value).back() == 0) return no_value;

  const Dims batch = finest_batch(m, scores, queries.value), product_batch = batch_of(m.shape(scores.product));
  GraphNode attention = {.op = "attention", .name = m.name};
  attention.inputs = {regrouped(m, queries.value, product_batch, batch),
                      regrouped(m, transposed(m, keys.value), product_batch, batch),
                      regrouped(m, values, batch_of(scores_type.shape), batch)};
  // The mask may not have more axes than the scores.
  attention.inputs[0] = m.reshape(attention.inputs[0], aligned_shape(m.shape(attention.inputs[0]), batch.size() + 2));
  attention.attributes = {{"scale", Reals{scale}}, {weights->guarded ? "nan_as_zero" : "blind_as_nan", true}};
  if (!add_masks(m, attention, scores.masks, scores_type, batch)) return no_value;
  return m.reshape(m.graph.add(std::move(attention)), m.shape(root));
}

}  // namespace weft::detail::fused
