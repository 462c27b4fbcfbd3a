#pragma once

#include <bit>
#include <cstddef>
#include <initializer_list>
#include <optional>

#include "weft/core/extents.hpp"
#include "weft/rewrite/rules/permutations.hpp"

// Whether the mean, variance, gamma and beta of a spelled-out batch norm each hold one value for each channel of x.

namespace weft::detail::inline WEFT_ISA {

/// The axes of `x` along which, and along no other, every parameter lies. With `hopeful`, an extent that is `dyn`
/// counts as whatever would match; otherwise it matches nothing.
constexpr AxisSet channel_axes(const Dims& x, std::initializer_list<Dims> parameters, bool hopeful) {
  AxisSet axes = x.size() < 2 ? 0 : every_axis(x.size());
  for (const Dims& parameter : parameters) {
    if (parameter.size() == 0 || parameter.size() > x.size()) return 0;
    const Dims aligned = aligned_shape(parameter, x.size());
    for (std::size_t axis = 0; axis < x.size(); ++axis) {
      const Index extent = aligned[axis];
      if (extent != 1 && !(hopeful && extent == dyn)) axes &= 1U << axis;
      if (hopeful ? !may_equal(extent, x[axis]) : extent != x[axis] || extent == dyn) axes &= ~(1U << axis);
    }
  }
  return axes;
}

/// The channel axis, if the parameters share one. With a single channel several may fit, and axis 1 goes first.
constexpr std::optional<std::size_t> batch_norm_axis(const Dims& x, std::initializer_list<Dims> parameters) {
  const AxisSet axes = channel_axes(x, parameters, false);
  if (axes == 0) return std::nullopt;
  return holds(axes, 1) ? 1 : static_cast<std::size_t>(std::bit_width(axes)) - 1;
}

}  // namespace weft::detail::inline WEFT_ISA
