#pragma once

#include <concepts>
#include <utility>

#include "weft/ops/reshape.hpp"

namespace weft::inline WEFT_ISA {

/// Writes the elements of `from` to `to`, pairing them in row-major order, as if all were read first.
template <Expr From, detail::InMemory To>
void copy(From&& from, To&& to) {
  if constexpr (!std::same_as<value_t<From>, value_t<To>>) {
    static_assert(detail::already_reported<From>, "weft::copy: the element types differ; convert with weft::cast<T>");
  } else {
    if constexpr (detail::may_equal(extents_v<From>, extents_v<To>)) {
      if (detail::same_shape(from.shape(), to.shape())) return assign(to, from);
    }
    if (detail::count_of(from.shape()) != detail::count_of(to.shape())) {
      detail::fail("copy", "shapes ", Dims(from.shape()), " and ", Dims(to.shape()), " differ in element count");
    }
    if constexpr (detail::InMemory<From> && detail::Writable<To&>) {
      if (from.is_contiguous() && to.is_contiguous()) {
        return assign(to, View<const value_t<To>, rank_v<To>>({}, from.data(), to.shape(), to.strides()));
      }
    }
    assign(to, detail::make_node(detail::Reshape<rank_v<To>>{{}, to.shape()}, std::forward<From>(from)));
  }
}

}  // namespace weft::inline WEFT_ISA
