#pragma once

#include <string_view>
#include <utility>

#include "weft/expr/node.hpp"
#include "weft/kernels/cumsum.hpp"
#include "weft/ops/axes.hpp"
#include "weft/ops/cast.hpp"
#include "weft/ops/reduction_rules.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

struct Cumsum : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = "cumsum";
  static constexpr bool works_in_place = true;
  static constexpr bool runs_dense = true, stages_operand = true;
  AxisSet axis;

  static constexpr Dims extents(const Dims& x) { return x; }
  static Dims shape(const Dims& x) { return x; }
  template <class T>
  void run(const Array& out, const Array& x) const {
    cumsum<T>(out, x, axis);
  }
  template <class T, std::size_t Rank>
  WEFT_INLINE bool run_dense(T* out, const Shape<Rank>& shape, const DenseOperand<T, Rank>& x) const {
    return map_box_slices(out, x.data(), box_around(shape, axis), cumsum_kernel<T>);
  }
  void fields(auto& field) { field("axis", axis); }
  bool operator==(const Cumsum&) const = default;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The running totals along one axis, in the type of `sum`.
template <Expr X, class Axis>
auto cumsum(X&& x, const Axis& axis) {
  using Given = detail::AxesOf<Axis, rank_v<X>>;
  using detail::SumRule;
  constexpr DType type = dtype_v<value_t<X>>;
  if constexpr (detail::AnyInvalid<X>) {
    return Invalid{};
  } else if constexpr (!detail::check_axes<Axis, rank_v<X>>()) {
    return Invalid{};
  } else if constexpr (Given::count != 1) {
    static_assert(detail::never<X>, "weft::cumsum: it takes one axis; to run over all elements, flatten first");
    return Invalid{};
  } else {
    return detail::converting_node<SumRule::result(type), SumRule::computed(type)>(
        detail::Cumsum{{}, Given::set("cumsum", axis)}, std::forward<X>(x));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft
