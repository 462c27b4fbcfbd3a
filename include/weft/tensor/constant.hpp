#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "weft/tensor/concepts.hpp"
#include "weft/tensor/derive.hpp"
#include "weft/tensor/strided.hpp"
#include "weft/tensor/tensor.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

template <class T, std::size_t Rank>
Constant<T, Rank> freeze(Buffer owner, const T* data, const Shape<Rank>& shape) {
  owner.freeze(data, static_cast<std::size_t>(count_of(shape)) * sizeof(T));
  return {std::move(owner), data, shape, row_major_strides(shape)};
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// An immutable tensor with X's values. It copies them, unless X is a Constant or a temporary that nothing else shares.
template <Expr X, class T = value_t<X>, std::size_t Rank = rank_v<X>>
Constant<T, Rank> constant(X&& x) {
  if constexpr (detail::Keeps<X, detail::FrozenTag>) {
    return x;
  } else {
    if constexpr (std::same_as<X, std::remove_cvref_t<X>> && !detail::IsStrided<X> && requires { x.buffer(); }) {
      if (!x.buffer().is_shared()) {
        const X taken = std::forward<X>(x);
        return detail::freeze(taken.buffer(), taken.data(), taken.shape());
      }
    }
    detail::HeapStorage<T, Rank> copy(x.shape());
    assign(View<T, Rank>(copy.data, copy.shape), x);
    return detail::freeze(std::move(copy.buffer), copy.data, copy.shape);
  }
}

}  // namespace WEFT_ISA
}  // namespace weft
