#pragma once

// Views to and from std::span that deduce the element type, keep a static size and refuse temporaries.

// windows.h defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <cstddef>
#include <ranges>
#include <span>
#include <type_traits>

#include "weft/io/borrow.hpp"

namespace weft::inline WEFT_ISA {

/// A View of rank 1 of a span, vector, array or other contiguous range.
template <std::ranges::contiguous_range Range>
auto from_span(Range&& range) {
  constexpr bool lasts = std::ranges::borrowed_range<Range>;
  static_assert(lasts, "weft::from_span: a view of a temporary would dangle; give the container a name first");
  if constexpr (lasts) {
    const std::span elements(range);
    return detail::borrow<Dims{detail::from_std_extent(decltype(elements)::extent)}>(elements.data(), {elements.size()},
                                                                                     {1});
  } else {
    return Invalid{};
  }
}

/// All elements in row-major order. Throws unless they are contiguous.
template <Expr X>
auto to_span(X&& x) {
  if constexpr (detail::check_lends<X>()) {
    using T = detail::ElementOf<X>;
    constexpr Index size = detail::all_static(extents_v<X>) ? extents_v<X>.product() : dyn;
    const std::span<T> elements = x;
    detail::check_static_extents("to_span", x.shape(), extents_v<X>);  // a moved-from tensor has lost them
    return std::span<T, detail::to_std_extent(size)>(elements);
  } else {
    return Invalid{};
  }
}

}  // namespace weft::inline WEFT_ISA

#pragma pop_macro("max")
#pragma pop_macro("min")
