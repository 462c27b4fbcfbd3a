#pragma once

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "weft/graph/passes/fused/matcher.hpp"

// What lies between attention's two products.

namespace weft::detail::fused {

inline Dims batch_of(const Dims& shape) { return shape.part(0, shape.size() - 2); }

/// A reshape that keeps the matrices, such as from [B, H, L, S] to the [B * H, L, S] of a bmm.
inline bool regroups_batch(const Matcher& m, ValueId id) {
  return m.is_reshape(id) && m.is_static(m.operand(id)) && common_suffix(m.shape(id), m.shape(m.operand(id))) >= 2;
}

struct ScoreMask {
  ValueId value;
  Dims batch;  ///< of the scores where it is applied
  /// Without this the mask is added. With it the mask is bool, and this replaces the scores that it hides.
  std::optional<double> fill = {};
  bool hides_where_true = false;
};

/// A scaled product of queries and keys, and then masks.
struct Scores {
  ValueId product;
  double scale = 1;
  std::vector<ScoreMask> masks = {};
};

inline std::optional<Scores> as_scores(const Matcher& m, ValueId id, int depth = 8) {
  if (depth == 0 || !m.is_private(id) || !m.is_static(id)) return std::nullopt;
  const GraphNode& node = m[id];
  if (node.is("matmul")) {
    const auto is_matrices = [&](ValueId operand) { return m.shape(operand).size() >= 2 && m.is_static(operand); };
    return is_matrices(node.inputs[0]) && is_matrices(node.inputs[1]) ? std::optional(Scores{id}) : std::nullopt;
  }
  if (regroups_batch(m, id)) return as_scores(m, node.inputs[0], depth - 1);
  if (const std::optional<Scaled> scaled = m.as_scaled(id)) {
    std::optional<Scores> scores = as_scores(m, scaled->value, depth - 1);
    if (!scores || !scores->masks.empty()) return std::nullopt;
    scores->scale *= scaled->factor;
    return scores;
  }
  const bool selects = node.is("where");
  if (!selects && !node.is("add")) return std::nullopt;
  const std::size_t first = selects ? 1 : 0;
  for (std::size_t side = 0; side < 2; ++side) {
    const ValueId inner = node.inputs[first + side], other = node.inputs[first + 1 - side];
    const ValueId mask = selects ? node.inputs[0] : other;
    if (m.shape(inner) != node.result.shape || !m.is_static(mask) || (selects && !m.number(other))) continue;
    if (std::optional<Scores> scores = as_scores(m, inner, depth - 1)) {
      scores->masks.push_back(
          {mask, batch_of(node.result.shape), selects ? m.number(other) : std::nullopt, selects && side == 1});
      return scores;
    }
  }
  return std::nullopt;
}

struct Weights {
  Scores scores;
  /// Whether NaN is replaced by 0 after the softmax, which is how PyTorch exports its rule for rows that see no key.
  bool guarded;
};

inline std::optional<Weights> as_weights(const Matcher& m, ValueId id) {
  if (regroups_batch(m, id) && m.is_private(id)) id = m.operand(id);
  const bool guarded = m.is_inner(id, "where") && m.is_inner(m.operand(id), "isnan") &&
                       m.number(m.operand(id, 1)) == 0 && m.operand(m.operand(id)) == m.operand(id, 2) &&
                       m.shape(id) == m.shape(m.operand(id, 2));
  if (guarded) id = m.operand(id, 2);
  if (!m.is_private(id, guarded ? 2 : 1)) return std::nullopt;
  // Models of 16 bits take the softmax in float, as the kernel does.
  const DType type = m.type(id);
  const bool widened =
      m[id].is("cast") && m.is_inner(m.operand(id), "softmax") && m.type(m.operand(id)) == computed_in(type);
  if (widened) id = m.operand(id);
  if (!m[id].is("softmax")) return std::nullopt;
  const std::size_t rank = m.shape(id).size();
  if (rank < 2 || checked_axes("softmax", m[id].attributes.dims("axes"), rank) != 1U << (rank - 1)) return std::nullopt;
  id = m.operand(id);
  if (widened && m.is_inner(id, "cast")) id = m.operand(id);
  std::optional<Scores> scores = m.type(id) == type ? as_scores(m, id) : std::nullopt;
  if (!scores) return std::nullopt;
  return Weights{std::move(*scores), guarded};
}

}  // namespace weft::detail::fused
