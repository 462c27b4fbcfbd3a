#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>

#include "weft/graph/passes/fused/matcher.hpp"

namespace weft::detail::fused {

/// The coefficients of 1, x, x² and x³.
using Cubic = std::array<double, 4>;

inline std::optional<Cubic> cubic_product(const std::optional<Cubic>& a, const std::optional<Cubic>& b) {
  if (!a || !b) return std::nullopt;
  Cubic product{};
  for (std::size_t i = 0; i < product.size(); ++i) {
    for (std::size_t j = 0; j < product.size(); ++j) {
      const double term = (*a)[i] * (*b)[j];
      if (term == 0) continue;
      if (i + j >= product.size() || product[i + j] != 0) return std::nullopt;
      product[i + j] = term;
    }
  }
  return product;
}

inline std::optional<Cubic> cubic_sum(std::optional<Cubic> a, const std::optional<Cubic>& b) {
  if (!a || !b) return std::nullopt;
  for (std::size_t i = 0; i < a->size(); ++i) {
    if ((*a)[i] != 0 && (*b)[i] != 0) return std::nullopt;
    (*a)[i] += (*b)[i];
  }
  return a;
}

/// What private nodes compute from `x` and numbers, however they are grouped. No two terms may have the same power,
/// since they could cancel and round quite differently from their sum.
inline std::optional<Cubic> cubic_in(const Matcher& m, ValueId x, ValueId id, int depth = 6) {
  if (id == x) return Cubic{0, 1};
  if (const std::optional<double> number = m.number(id)) return Cubic{*number};
  if (depth == 0 || !m.is_private(id)) return std::nullopt;
  const auto part = [&](std::size_t position) { return cubic_in(m, x, m.operand(id, position), depth - 1); };
  const GraphNode& node = m[id];
  if (const std::optional<Scaled> scaled = m.as_scaled(id)) {
    return cubic_product(cubic_in(m, x, scaled->value, depth - 1), Cubic{scaled->factor});
  }
  if (node.is("add")) return cubic_sum(part(0), part(1));
  if (node.is("multiply")) return cubic_product(part(0), part(1));
  if (node.is("fma")) return cubic_sum(cubic_product(part(0), part(1)), part(2));
  if (node.is("square") && m.operand(id) == x) return Cubic{0, 0, 1};
  if (node.is("pow") && m.operand(id) == x && m.number(m.operand(id, 1)) == 3) return Cubic{0, 0, 0, 1};
  return std::nullopt;
}

inline bool is_cubic(const Matcher& m, ValueId x, ValueId id, const Cubic& wanted) {
  const std::optional<Cubic> found = cubic_in(m, x, id);
  return found && std::equal(found->begin(), found->end(), wanted.begin(),
                             [&](double a, double b) { return is_about(a, b, m.type(x)); });
}

}  // namespace weft::detail::fused
