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

template <bool Log>
struct SoftmaxOf : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = Log ? "log_softmax" : "softmax";
  static constexpr bool works_in_place = true;
  static constexpr bool runs_dense = true, stages_operand = true;
  AxisSet axes;

  static constexpr Signs sign(DType /*type*/, Signs /*x*/) { return Log ? Signs{} : Signs{Sign::non_negative, true}; }
  static constexpr Dims extents(const Dims& x) { return x; }
  static Dims shape(const Dims& x) { return x; }
  template <class T>
  void run(const Array& out, const Array& x) const {
    softmax<T, Log>(out, x, axes);
  }
  template <class T, std::size_t Rank>
  WEFT_INLINE bool run_dense(T* out, const Shape<Rank>& shape, const DenseOperand<T, Rank>& x) const {
    return map_box_slices(out, x.data(), box_around(shape, axes), softmax_kernel<T, Log>);
  }
  void fields(auto& field) { field("axes", axes); }
  bool operator==(const SoftmaxOf&) const = default;
};

template <class Op, Expr X, class Axes>
auto softmax_node(X&& x, const Axes& axes) {
  constexpr DType type = dtype_v<value_t<X>>;
  if constexpr (AnyInvalid<X> || !is_floating(type)) {
    static_assert(is_floating(type),
                  "weft::softmax: the elements must be floating; convert them with weft::cast<float>");
    return Invalid{};
  } else if constexpr (!check_axes<Axes, rank_v<X>>()) {
    return Invalid{};
  } else {
    const Op op{{}, AxesOf<Axes, rank_v<X>>::set(Op::name, axes)};
    return converting_node<type, computed_in(type)>(op, std::forward<X>(x));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

// Each takes one axis, a braced list or `axis<...>`. The default is the last axis.
#define WEFT_SOFTMAX(name, implementation)                         \
  template <Expr X, class Axes = detail::NoAxes>                   \
  auto name(X&& x, const Axes& axes) {                             \
    return detail::implementation(std::forward<X>(x), axes);       \
  }                                                                \
  template <Expr X, std::size_t Count>                             \
  auto name(X&& x, const Extent(&axes)[Count]) {                   \
    return weft::name(std::forward<X>(x), detail::to_shape(axes)); \
  }                                                                \
  template <Expr X>                                                \
  auto name(X&& x) {                                               \
    return weft::name(std::forward<X>(x), axis<-1>);               \
  }

/// `exp(x - max) / sum(exp(x - max))`, jointly over the axes. A slice with NaN, +inf or only -inf is all NaN.
WEFT_SOFTMAX(softmax, softmax_node<detail::SoftmaxOf<false>>)
/// The logarithm of that, which stays finite where softmax underflows.
WEFT_SOFTMAX(log_softmax, softmax_node<detail::SoftmaxOf<true>>)
#undef WEFT_SOFTMAX

}  // namespace WEFT_ISA
}  // namespace weft
