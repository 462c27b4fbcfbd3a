#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "weft/kernels/scatter.hpp"
#include "weft/ops/gather.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

/// Its operands are x, the indices and the updates.
struct Scatter : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = "scatter";
  std::size_t axis;
  ScatterReduction reduction;

  static constexpr Dims extents(const Dims& x, const Dims& /*indices*/, const Dims& /*updates*/) { return x; }
  Dims shape(const Dims& x, const Dims& indices, const Dims& updates) const {
    if (!may_stretch(indices, updates)) fail(name, "indices ", indices, " do not broadcast to updates ", updates);
    for (std::size_t other = 0; other < x.size(); ++other) {
      if (x[other] != dyn && updates[other] > x[other] && (other != axis || x[other] == 0)) {
        fail(name, "updates ", updates, " do not fit inside ", x, " along axis ", other);
      }
    }
    return x;
  }
  template <class T>
  void run(const Array& out, const Array& x, const Array& indices, const Array& updates) const {
    scatter_along<T>(name, out, x, indices, updates, axis, reduction);
  }
  void fields(auto& field) {
    field("axis", axis);
    field("reduction", reduction);
  }
  bool operator==(const Scatter&) const = default;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The inverse of `take_along_axis`: `x` with each update at the position along `axis` that its index gives. The
/// indices broadcast to the updates. Without a reduction, the last update for a position wins.
template <Expr X, Expr I, Expr U>
auto scatter(X&& x, I&& indices, U&& updates, Extent axis, ScatterReduction reduction = ScatterReduction::none) {
  if constexpr (detail::AnyInvalid<X, I, U>) {
    return Invalid{};
  } else if constexpr (!detail::IndexTensor<I> || rank_v<X> == 0 || rank_v<I> != rank_v<X> || rank_v<U> != rank_v<X> ||
                       dtype_v<value_t<U>> != dtype_v<value_t<X>>) {
    static_assert(
        detail::never<X>,
        "weft::scatter: the operands do not fit; give integer indices and updates of x's type, both of x's rank");
    return Invalid{};
  } else {
    const detail::Scatter op{{}, detail::checked_axis("scatter", axis, rank_v<X>), reduction};
    return detail::make_node(op, std::forward<X>(x), detail::as_indices(std::forward<I>(indices)),
                             std::forward<U>(updates));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft
