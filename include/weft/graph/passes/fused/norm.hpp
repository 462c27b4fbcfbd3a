#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "weft/graph/passes/fused/matcher.hpp"

// x / sqrt(mean(x²) + eps) is an RMS norm, and a layer norm if x is some value less its mean.

namespace weft::detail::fused {

/// The operand of a private 1 / sqrt.
inline ValueId under_inverse_root(const Matcher& m, ValueId id) {
  if (m.is_inner(id, "rsqrt") || (m.is_inner(id, "pow") && m.number(m.operand(id, 1)) == -0.5)) return m.operand(id);
  const bool inverts = m.is_inner(id, "divide") && m.number(m.operand(id)) == 1 && m.is_inner(m.operand(id, 1), "sqrt");
  return inverts ? m.operand(m.operand(id, 1)) : no_value;
}

/// None unless it is a private mean that keeps its axes.
inline AxisSet averaged_axes(const Matcher& m, ValueId id) {
  if (!m.is_inner(id, "mean") || !m[id].attributes.flag("keepdims")) return 0;
  return checked_axes("mean", m[id].attributes.dims("axes"), m.shape(id).size());
}

struct MeanSquare {
  AxisSet axes;
  double eps;
  std::uint32_t reads;  ///< of x
};

/// mean(x²), perhaps plus a number.
inline std::optional<MeanSquare> as_mean_square(const Matcher& m, ValueId x, ValueId id) {
  double eps = 0;
  if (m.is_inner(id, "add")) {
    for (const auto& [mean, other] : m.either_order(id)) {
      if (const std::optional<double> number = m.number(other); number && *number >= 0) {
        eps = *number;
        id = mean;
        break;
      }
    }
  }
  const AxisSet axes = averaged_axes(m, id);
  if (axes == 0) return std::nullopt;
  const ValueId square = m.operand(id);
  if (!m.is_inner(square, "square") && !m.is_inner(square, "multiply")) return std::nullopt;
  for (const ValueId factor : m[square].inputs) {
    if (factor != x) return std::nullopt;
  }
  return MeanSquare{axes, eps, static_cast<std::uint32_t>(m[square].inputs.size())};
}

/// What `x / sqrt(radicand)` is. The kernels work on the last axes, so any others are moved there and back.
inline ValueId as_norm(Matcher& m, ValueId x, ValueId radicand) {
  const std::optional<MeanSquare> found = radicand == no_value ? std::nullopt : as_mean_square(m, x, radicand);
  if (!found) return no_value;
  const bool centred = m.is_inner(x, "subtract", found->reads + 1) &&
                       averaged_axes(m, m.operand(x, 1)) == found->axes && m.operand(m.operand(x, 1)) == m.operand(x);
  Dims kept, averaged;
  for (std::size_t axis = 0; axis < m.shape(x).size(); ++axis) {
    (holds(found->axes, axis) ? averaged : kept).push_back(static_cast<Index>(axis));
  }
  const Dims order = joined(kept, averaged);
  const auto moved = [&](ValueId id, const Dims& to) { return is_natural_order(to) ? id : m.permute(id, to); };
  const ValueId norm = m.add(centred ? "layer_norm" : "rms_norm", {moved(centred ? m.operand(x) : x, order)},
                             {{"rank", averaged.size()}, {"eps", found->eps}});
  return moved(norm, inverse_order(order));
}

inline ValueId recognize_norm(Matcher& m, ValueId root) {
  if (m[root].is("divide") && m.is_inner(m.operand(root, 1), "sqrt")) {
    return as_norm(m, m.operand(root), m.operand(m.operand(root, 1)));
  }
  if (!m[root].is("multiply")) return no_value;
  for (const auto& [x, other] : m.either_order(root)) {
    if (const ValueId norm = as_norm(m, x, under_inverse_root(m, other)); norm != no_value) return norm;
  }
  return no_value;
}

}  // namespace weft::detail::fused
