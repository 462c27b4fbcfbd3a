#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/tensor/derive.hpp"
#include "weft/tensor/tensor.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

template <class X>
auto part_along(X& x, std::size_t axis, Index first, Index size) {
  if constexpr (is_traced<std::remove_const_t<X>>) {
    return record_part(x, axis, first, size);
  } else {
    Layout layout = x.layout();
    layout.shape[axis] = size;
    layout.offset = first * layout.strides[axis];
    return derive<Dims::filled(rank_v<X>, dyn)>(x, layout);
  }
}

/// `size_of_part(number, extent)` gives each part's extent along the axis.
template <class X, class Sizes>
auto split_into(X&& x, std::size_t count, Index axis, const Sizes& size_of_part) {
  if constexpr (AnyInvalid<X> || rank_v<X> == 0) {
    static_assert(already_reported<X>, "weft::split: the tensor has no axis; add one with weft::unsqueeze");
    return std::vector<Invalid>{};
  } else if constexpr (!Derivable<X> && !is_traced<std::remove_cvref_t<X>>) {
    return split_into(Tensor<value_t<X>, rank_v<X>>(x), count, axis, size_of_part);
  } else {
    const std::size_t along = checked_axis("split", axis, rank_v<X>);
    const Index extent = x.shape()[along];
    std::vector<decltype(part_along(x, along, 0, 0))> parts;
    Index taken = 0;
    while (parts.size() < count) {
      const Index size = size_of_part(parts.size(), extent);
      if (size < 0 || size > extent - taken) break;
      parts.push_back(part_along(x, along, taken, size));
      taken += size;
    }
    if (parts.size() < count || taken < extent) {
      fail("split", "the ", count, " parts do not add up to axis ", along, " of shape ", Dims(x.shape()));
    }
    return parts;
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// `count` equal slices. An expression is evaluated first.
template <Expr X, std::integral Count>
auto split(X&& x, Count count, Extent axis = 0) {
  const auto parts = static_cast<Index>(count);
  if (parts < 1) detail::fail("split", "needs at least 1 part, not ", count);
  return detail::split_into(
      std::forward<X>(x), static_cast<std::size_t>(parts), axis,
      [&](std::size_t /*number*/, Index extent) { return extent % parts == 0 ? extent / parts : -1; });
}

/// Slices of these sizes, which add up to the axis.
template <Expr X>
auto split(X&& x, std::span<const Index> sizes, Extent axis = 0) {
  return detail::split_into(std::forward<X>(x), sizes.size(), axis,
                            [&](std::size_t number, Index /*extent*/) { return sizes[number]; });
}
template <Expr X, std::size_t Count>
auto split(X&& x, const Extent (&sizes)[Count], Extent axis = 0) {
  return detail::split_into(std::forward<X>(x), Count, axis,
                            [&](std::size_t number, Index /*extent*/) { return sizes[number].value; });
}

}  // namespace WEFT_ISA
}  // namespace weft
