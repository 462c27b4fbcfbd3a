#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include "weft/core/layout.hpp"
#include "weft/tensor/concepts.hpp"
#include "weft/tensor/strided.hpp"

namespace weft::detail::inline WEFT_ISA {

template <class X>
concept IsStrided = requires {
  typename std::remove_cvref_t<X>::Keep;
};

template <class X, class Keeping>
concept Keeps = std::same_as<typename std::remove_cvref_t<X>::Keep, Keeping>;

template <class X>
concept SmallSlice = requires {
  std::remove_cvref_t<X>::Keep::capacity;
};

/// Whether another layout over X's elements may outlive the statement. Those of a small temporary would dangle.
template <class X>
concept Derivable = IsStrided<X> || requires(X& x) {
  x.buffer();
} ||(SmallTensor<X>&& std::is_lvalue_reference_v<X>);

template <class X>
using ElementOf = std::remove_pointer_t<decltype(std::declval<X&>().data())>;

template <class Result, class X>
WEFT_INLINE Result derive_as(X& x, const Layout& layout) {
  constexpr std::size_t rank = rank_v<Result>;
  Buffer owner;
  if constexpr (!SmallTensor<X>) owner = x.buffer();
  return Result(std::move(owner), x.data() + (layout.count() == 0 ? 0 : layout.offset), layout.shape.fixed<rank>(),
                layout.strides.fixed<rank>());
}

/// X's elements under another layout, kept alive in the way that suits X. `Sizes` are the new static extents.
template <Dims Sizes, class X>
WEFT_INLINE auto derive(X& x, const Layout& layout) {
  using T = ElementOf<X>;
  using Static = typename ExtentsFor<Sizes>::Type;
  constexpr std::size_t rank = Sizes.size();
  if constexpr (Keeps<X, Borrowed> || Keeps<X, FrozenTag>) {
    return derive_as<Strided<T, rank, typename X::Keep>>(x, layout);
  } else if constexpr (IsStrided<X>) {
    return derive_as<Strided<T, rank, typename X::Keep, Static>>(x, layout);
  } else if constexpr (SmallTensor<X>) {
    return derive_as<Strided<T, rank, BorrowedSmall<greater(X::extents.product(), 1)>, Static>>(x, layout);
  } else {
    return derive_as<Slice<T, rank, Static>>(x, layout);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
