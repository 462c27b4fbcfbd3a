#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "weft/expr/node.hpp"
#include "weft/kernels/softmax.hpp"
#include "weft/ops/axes.hpp"
#include "weft/ops/cast.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

struct Softmax : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = "softmax";
  static constexpr bool works_in_place = true;
  AxisSet axes;

  static constexpr Signs sign(DType /*type*/, Signs /*x*/) { return {Sign::non_negative, true}; }
  static constexpr Dims extents(const Dims& x) { return x; }
  static Dims shape(const Dims& x) { return x; }
  template <class T>
  void run(const Array& out, const Array& x) const {
    softmax<T>(out, x, axes);
  }
  bool operator==(const Softmax&) const = default;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// `exp(x - max) / sum(exp(x - max))`, jointly over the axes. A slice with NaN, +inf or only -inf is all NaN.
template <Expr X, class Axes = detail::NoAxes>
auto softmax(X&& x, const Axes& axes) {
  constexpr DType type = dtype_v<value_t<X>>;
  if constexpr (detail::AnyInvalid<X> || !is_floating(type)) {
    static_assert(is_floating(type),
                  "weft::softmax: the elements must be floating; convert them with weft::cast<float>");
    return Invalid{};
  } else if constexpr (!detail::check_axes<Axes, rank_v<X>>()) {
    return Invalid{};
  } else {
    const detail::Softmax op{{}, detail::AxesOf<Axes, rank_v<X>>::set("softmax", axes)};
    return detail::converting_node<type, computed_in(type)>(op, std::forward<X>(x));
  }
}
template <Expr X, std::size_t Count>
auto softmax(X&& x, const Extent (&axes)[Count]) {
  return weft::softmax(std::forward<X>(x), detail::to_shape(axes));
}
/// Over the last axis.
template <Expr X>
auto softmax(X&& x) {
  return weft::softmax(std::forward<X>(x), axis<-1>);
}

}  // namespace WEFT_ISA
}  // namespace weft
