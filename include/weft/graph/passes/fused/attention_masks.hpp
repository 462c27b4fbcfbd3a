#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "weft/graph/passes/fused/attention_scores.hpp"

// From the masks of a spelled-out attention to the one that the kernel takes.

namespace weft::detail::fused {

/// `id` broadcasts against matrices with the batch axes `from`. The result does the same once they are regrouped as
/// `to`.
inline ValueId regrouped(Matcher& m, ValueId id, const Dims& from, const Dims& to) {
  if (from == to) return id;
  const Dims own = aligned_shape(m.shape(id), from.size() + 2);
  const std::size_t common = common_suffix(from, to);
  const Dims kept = last_extents(own, common + 2);
  if (kept.product() == own.product()) return m.reshape(id, kept);
  const Dims full = joined(from.part(0, from.size() - common), kept);
  if (own != full) id = m.add("broadcast", {id}, {{"shape", full}});
  return m.reshape(id, joined(to.part(0, to.size() - common), kept));
}

/// Whether a number is so low that adding a score to it changes nothing: -infinity, or about the lowest of its type.
inline bool swamps_scores(double number, DType type) {
  return number <=
         (type == DType::float64 ? std::numeric_limits<double>::lowest() : std::numeric_limits<float>::lowest()) / 2;
}

enum class MaskKind : std::uint8_t { hides_nothing, causal, other };

inline MaskKind kind_of(const Matcher& m, const ScoreMask& mask, const ValueType& scores) {
  if (m[mask.value].op != "const") return MaskKind::other;
  const Dims shape = aligned_shape(m.shape(mask.value), 2);
  const Reals values = reals_of(m[mask.value].value);
  bool hides_nothing = true, causal = common_suffix(shape, scores.shape) >= 2;
  auto value = values.begin();
  for (Index row = 0; value != values.end() && (hides_nothing || causal); row = (row + 1) % shape.back(1)) {
    for (Index key = 0; key < shape.back(); ++key, ++value) {
      const bool visible = mask.fill ? (*value != 0) != mask.hides_where_true : *value == 0;
      hides_nothing = hides_nothing && visible;
      causal = causal && (key <= row ? visible : !visible && swamps_scores(mask.fill.value_or(*value), scores.type));
    }
  }
  return hides_nothing ? MaskKind::hides_nothing : (causal ? MaskKind::causal : MaskKind::other);
}

/// Adds the mask, if one is needed, to an attention node whose batch axes are `batch`. False if no one mask will do.
inline bool add_masks(Matcher& m, GraphNode& attention, std::vector<ScoreMask> masks, const ValueType& scores,
                      const Dims& batch) {
  for (ScoreMask& mask : masks) {
    if (m[mask.value].is("broadcast")) mask.value = m.operand(mask.value);
  }
  std::erase_if(masks, [&](const ScoreMask& mask) { return kind_of(m, mask, scores) == MaskKind::hides_nothing; });
  if (masks.empty()) return true;
  // Beside another mask, a row could be hidden altogether, and then the later keys count too.
  if (masks.size() == 1 && kind_of(m, masks[0], scores) == MaskKind::causal) {
    attention.attributes.set("causal", true);
    return true;
  }
  ValueId total = no_value;
  for (const ScoreMask& mask : masks) {
    ValueId value = regrouped(m, mask.value, mask.batch, batch);
    if (mask.hides_where_true) value = m.add("logical_not", {value});
    if (!mask.fill) {
      total = total == no_value ? value : m.add("add", {total, value});
    } else if (masks.size() == 1) {
      total = value;
      if (*mask.fill != -std::numeric_limits<double>::infinity())
        attention.attributes.set("masked_score", Reals{*mask.fill});
    } else if (swamps_scores(*mask.fill, scores.type)) {
      if (total == no_value) total = m.graph.add_scalar(scores.type, 0);
      total = m.add("where", {value, total, m.graph.add_scalar(scores.type, *mask.fill)});
    } else {
      return false;
    }
  }
  attention.inputs.push_back(total);
  return true;
}

}  // namespace weft::detail::fused
