#pragma once

#include <numbers>
#include <optional>
#include <string_view>
#include <utility>

#include "weft/graph/passes/fused/polynomial.hpp"

// Activations of the form x * gate(x).

namespace weft::detail::fused {

/// `factor * x * gate`.
struct GatedProduct {
  ValueId x, gate;
  double factor;
};

/// The argument of the function `op` in `1 + op(argument)`.
inline ValueId argument_after_one(const Matcher& m, ValueId sum, std::string_view op) {
  if (!m.is_inner(sum, "add")) return no_value;
  for (const auto& [call, one] : m.either_order(sum)) {
    if (m.is_inner(call, op) && m.number(one) == 1) return m.operand(call);
  }
  return no_value;
}

/// x (1 + erf(x / √2)) / 2, or x (1 + tanh(√(2 / π) (x + 0.044715 x³))) / 2.
inline ValueId as_gelu(Matcher& m, const GatedProduct& p) {
  if (p.factor != 0.5) return no_value;
  const auto has_gate = [&](std::string_view op, const Cubic& wanted) {
    const ValueId argument = argument_after_one(m, p.gate, op);
    return argument != no_value && is_cubic(m, p.x, argument, wanted);
  };
  constexpr double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  if (has_gate("erf", {0, 1 / std::numbers::sqrt2})) return m.add("gelu", {p.x});
  if (has_gate("tanh", {0, slope, 0, 0.044715 * slope})) return m.add("gelu", {p.x}, {{"tanh_approx", true}});
  return no_value;
}

inline ValueId as_silu(Matcher& m, const GatedProduct& p) {
  return p.factor == 1 && m.is_inner(p.gate, "sigmoid") && m.operand(p.gate) == p.x ? m.add("silu", {p.x}) : no_value;
}

/// x clamp(x + 3, 0, 6) / 6, with the division before or after the clamp.
inline ValueId as_hardswish(Matcher& m, const GatedProduct& p) {
  bool found = p.factor == 1 && m.is_inner(p.gate, "hardsigmoid") && m.operand(p.gate) == p.x;
  if (m.is_inner(p.gate, "clamp") && m.number(m.operand(p.gate, 1)) == 0) {
    const double top = m.number(m.operand(p.gate, 2)).value_or(0);
    found =
        top > 0 && is_about(top * p.factor, 1, m.type(p.x)) && is_cubic(m, p.x, m.operand(p.gate), {top / 2, top / 6});
  }
  return found ? m.add("hardswish", {p.x}) : no_value;
}

/// The number may be on either factor or on their product.
inline ValueId recognize_gated(Matcher& m, ValueId root) {
  if (!is_floating(m.type(root))) return no_value;
  const Scaled whole = m.as_scaled(root).value_or(Scaled{root, 1});
  if (!m[whole.value].is("multiply") || (whole.value != root && !m.is_private(whole.value))) return no_value;
  const auto unscaled = [&](ValueId id) {
    return (m.is_private(id) ? m.as_scaled(id) : std::nullopt).value_or(Scaled{id, 1});
  };
  for (const auto& [left, right] : m.either_order(whole.value)) {
    const Scaled x = unscaled(left), gate = unscaled(right);
    for (const auto recognize : {as_gelu, as_silu, as_hardswish}) {
      const ValueId found = recognize(m, {x.value, gate.value, whole.factor * x.factor * gate.factor});
      if (found != no_value) return found;
    }
  }
  return no_value;
}

}  // namespace weft::detail::fused
