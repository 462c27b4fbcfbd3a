#pragma once

// What the adapters for std::span, mdspan and Eigen share. Their views own nothing, in either direction.

#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>

#include "weft/weft.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Whether X's elements outlive the statement, so that a view may point at them. It explains itself if not.
template <class X>
constexpr bool check_lends() {
  if constexpr (!InMemory<X>) {
    static_assert(already_reported<X>, "weft: an expression has no elements to view; store weft::eval of it first");
    return false;
  } else {
    // A temporary slice may be the last owner of its buffer.
    constexpr bool lasts = std::is_lvalue_reference_v<X> || Keeps<X, Borrowed> || SmallSlice<X>;
    static_assert(lasts, "weft: a view of a temporary would dangle; give the tensor or slice a name first");
    return lasts;
  }
}

/// Whether a view of T with the extents `Wanted` can stand for X. It explains itself if not.
template <class T, Dims Wanted, class X>
constexpr bool check_viewed_as() {
  if constexpr (!std::is_same_v<std::remove_const_t<T>, value_t<X>>) {
    static_assert(never<X>, "weft: a view cannot change the element type; convert with weft::cast<T> and store that");
    return false;
  } else if constexpr (!std::is_const_v<T> && !Writable<X&>) {
    static_assert(never<X>, "weft: these elements are read-only; ask for a view of const elements");
    return false;
  } else {
    constexpr bool fits = may_equal(Wanted, extents_v<X>);
    static_assert(fits, "weft: the view has another rank or other static extents; reshape the tensor to fit it");
    return fits;
  }
}

inline void check_static_extents(std::string_view where, const Dims& shape, const Dims& wanted) {
  if (!may_equal(shape, wanted)) {
    fail(where, "shape ", shape, " does not fit the static extents ", wanted, " (-1 is dyn)");
  }
}

/// Whether `strides` reach the same elements as the layout's own. Only an axis with a second element has a say.
inline bool steps_alike(const Layout& layout, const Dims& strides) {
  bool alike = true;
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    alike &= layout.shape[axis] == 1 || layout.strides[axis] == strides[axis];
  }
  return alike || layout.count() == 0;
}

/// A View that keeps the static extents `Sizes`. `shape` and `strides` are taken to be valid.
template <Dims Sizes, class T>
auto borrow(T* first, const Dims& shape, const Dims& strides) {
  constexpr std::size_t rank = Sizes.size();
  using Result = Strided<T, rank, Borrowed, typename ExtentsFor<Sizes>::Type>;
  return Result(Buffer(), first, shape.fixed<rank>(), strides.fixed<rank>());
}

/// From the standard library's way to write an extent that may be dynamic.
constexpr Index from_std_extent(std::size_t extent) {
  return extent == std::dynamic_extent ? dyn : static_cast<Index>(extent);
}

constexpr std::size_t to_std_extent(Index extent) {
  return extent == dyn ? std::dynamic_extent : static_cast<std::size_t>(extent);
}

}  // namespace weft::detail::inline WEFT_ISA
