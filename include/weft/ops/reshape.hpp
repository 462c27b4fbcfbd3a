#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "weft/core/extents.hpp"
#include "weft/expr/node.hpp"
#include "weft/tensor/constant.hpp"
#include "weft/tensor/create.hpp"
#include "weft/tensor/derive.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

template <std::size_t Rank>
struct Reshape : Operator {
  static constexpr OpKind kind = OpKind::reshape;
  static constexpr std::string_view name = "reshape";
  Shape<Rank> wanted;

  static constexpr Signs sign(DType /*type*/, Signs x) { return x; }
  static constexpr Dims extents(const Dims& /*x*/) { return Dims::filled(Rank, dyn); }
  Dims shape(const Dims& x) const { return checked_reshape(x, wanted); }
  bool operator==(const Reshape&) const = default;
};

/// The same elements if strides can express the shape, else a copy.
template <std::size_t Rank, IsStrided X>
auto reshape_strided(const X& x, const Shape<Rank>& shape) {
  using T = value_t<X>;
  constexpr bool frozen = Keeps<X, FrozenTag>;
  using Result = std::conditional_t<frozen, Constant<T, Rank>, Slice<ElementOf<const X>, Rank>>;
  if (const auto layout = x.layout().reshape(shape)) return derive_as<Result>(x, *layout);
  const Shape<Rank> extents = checked_reshape(x.shape(), shape).template fixed<Rank>();
  HeapStorage<T, Rank> dense(extents);
  copy<T>(array_of(dense.data, x.shape()), array_of(x));
  if constexpr (frozen) {
    return freeze(std::move(dense.buffer), dense.data, extents);
  } else {
    return Result(std::move(dense.buffer), dense.data, extents, row_major_strides(extents));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The same elements in row-major order under another shape, in which one extent may be -1.
/// On a tensor it gives a slice; a strided one is copied if no strides can express the shape.
template <Expr X, std::size_t Rank = 0>
auto reshape(X&& x, const Shape<Rank>& shape) {
  if constexpr (detail::AnyInvalid<X>) {
    return Invalid{};
  } else if constexpr (!detail::Derivable<X> || detail::SmallSlice<X>) {
    return detail::make_node(detail::Reshape<Rank>{{}, shape}, std::forward<X>(x));
  } else if constexpr (detail::IsStrided<X>) {
    return detail::reshape_strided(x, shape);
  } else {
    return detail::derive<Dims::filled(Rank, dyn)>(x, Layout(detail::checked_reshape(x.shape(), shape)));
  }
}
template <Expr X, std::size_t Rank>
auto reshape(X&& x, const Extent (&shape)[Rank]) {
  return weft::reshape(std::forward<X>(x), detail::to_shape(shape));
}

/// All elements along one axis.
template <Expr X>
auto flatten(X&& x) {
  return weft::reshape(std::forward<X>(x), {-1});
}

}  // namespace WEFT_ISA
}  // namespace weft
