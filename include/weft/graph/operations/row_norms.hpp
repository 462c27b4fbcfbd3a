#pragma once

#include <cstddef>

#include "weft/graph/operations/fields.hpp"
#include "weft/ops/norms.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Layer, RMS or group norm, where the attributes say which parameters it has.
template <class Rows>
struct AnyRowNorm {
  RowNorm<Rows, false, false> op;
  bool has_gamma, has_beta;
  Index trailing_axes = 0;

  AnyRowNorm(const Attributes& attributes, std::size_t operands)
      : op(operator_from<decltype(op)>(attributes)),
        has_gamma(attributes.has("has_gamma") ? attributes.flag("has_gamma") : operands > 1),
        has_beta(attributes.has("has_beta") && attributes.flag("has_beta")) {
    const std::size_t wanted = 1 + (has_gamma ? 1 : 0) + (has_beta ? 1 : 0);
    if (operands != wanted)
      fail(Rows::name, "has ", operands, " operands, but has_gamma and has_beta call for ", wanted);
    if (attributes.has("rank")) trailing_axes = attributes.integer("rank");
  }

  /// The struct for an operand of shape `x`.
  template <bool HasGamma, bool HasBeta>
  RowNorm<Rows, HasGamma, HasBeta> on(const Dims& x) const {
    Rows rows = op.rows;
    if constexpr (requires { rows.normalized; }) {
      if (trailing_axes < 1 || trailing_axes > static_cast<Index>(x.size())) {
        fail(Rows::name, "rank must count one or more of the last axes of ", x, ", but is ", trailing_axes);
      }
      rows.normalized = x.part(x.size() - static_cast<std::size_t>(trailing_axes), x.size());
    }
    return {{}, rows, op.eps};
  }
};

}  // namespace weft::detail::inline WEFT_ISA
