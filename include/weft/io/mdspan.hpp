#pragma once

// Views to and from mdspan. Before C++23 it needs the reference implementation, github.com/kokkos/mdspan.

// windows.h defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <array>
#include <cstddef>
#include <type_traits>
#include <utility>
#include <version>

#ifdef __cpp_lib_mdspan
#include <mdspan>
#else
#include <experimental/mdspan>
#endif

#include "weft/io/borrow.hpp"

namespace weft {

/// The namespace of the mdspan that `to_mdspan` returns, and of its layouts.
#ifdef __cpp_lib_mdspan
namespace md = ::std;
#else
namespace md = ::std::experimental;
#endif

namespace detail::inline WEFT_ISA {

/// An mdspan of any implementation.
template <class M>
concept Mdspan = requires(const M& m) {
  typename M::mapping_type;
  m.data_handle();
  m.accessor();
};

template <Mdspan M>
constexpr Dims static_extents_of() {
  Dims extents;
  for (std::size_t axis = 0; axis != M::rank(); ++axis) extents.push_back(from_std_extent(M::static_extent(axis)));
  return extents;
}

template <class Mapping>
Dims strides_of_mapping(const Mapping& mapping) {
  Dims strides;
  if constexpr (constexpr std::size_t rank = Mapping::extents_type::rank(); rank > 0) {
    for (std::size_t axis = 0; axis != rank; ++axis) strides.push_back(static_cast<Index>(mapping.stride(axis)));
  }
  return strides;
}

/// The same layout as layout_stride demands it: each stride is positive and clears the axes with smaller ones.
inline Dims nested_strides(const Layout& layout) {
  if (layout.count() == 0) return row_major_strides(layout.shape);
  const Dims order = memory_order(layout);
  Index reach = 0;
  Index outermost = 1;
  for (std::size_t skip = 0; skip < layout.rank(); ++skip) {
    const auto axis = static_cast<std::size_t>(order.back(skip));
    if (layout.shape[axis] == 1) continue;
    if (layout.strides[axis] <= reach) {
      fail("to_mdspan", "layout ", layout, " has negative, zero or overlapping strides, which mdspan cannot express");
    }
    reach += layout.strides[axis] * (layout.shape[axis] - 1);
    outermost = layout.strides[axis] * layout.shape[axis];
  }
  Dims strides = layout.strides;
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] == 1) strides[axis] = outermost;
  }
  return strides;
}

template <class I, std::size_t Rank>
std::array<I, Rank> as_indices(const Dims& numbers) {
  std::array<I, Rank> indices{};
  for (std::size_t axis = 0; axis != Rank; ++axis) {
    if (!std::in_range<I>(numbers[axis])) fail("to_mdspan", numbers, " is too large for the mdspan's index type");
    indices[axis] = static_cast<I>(numbers[axis]);
  }
  return indices;
}

template <Mdspan M>
typename M::mapping_type mapping_for(const Layout& layout) {
  using Mapping = typename M::mapping_type;
  using I = typename M::index_type;
  check_static_extents("to_mdspan", layout.shape, static_extents_of<M>());
  if (!std::in_range<I>(layout.span()))
    fail("to_mdspan", "layout ", layout, " is too large for the mdspan's index type");
  const typename M::extents_type extents(as_indices<I, M::rank()>(layout.shape));
  if constexpr (std::is_constructible_v<Mapping, decltype(extents), std::array<I, M::rank()>>) {
    return Mapping(extents, as_indices<I, M::rank()>(nested_strides(layout)));
  } else {
    const Mapping mapping(extents);
    if (const Dims strides = strides_of_mapping(mapping); !steps_alike(layout, strides)) {
      fail("to_mdspan", "layout ", layout, " does not have the strides ", strides,
           " of that layout; use layout_stride");
    }
    return mapping;
  }
}

template <class X, class Policy, std::size_t... Axis>
auto mdspan_type(std::index_sequence<Axis...> /*axes*/)
    -> md::mdspan<ElementOf<X>, md::extents<Index, to_std_extent(extents_v<X>[Axis])...>, Policy>;

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// A View of an mdspan's elements, with its static extents.
template <detail::Mdspan M>
auto from_mdspan(const M& m) {
  using T = typename M::element_type;
  constexpr bool plain = M::rank() <= max_rank && M::is_always_strided() &&
                         std::is_same_v<typename M::data_handle_type, T*> && std::is_same_v<typename M::reference, T&>;
  static_assert(plain,
                "weft::from_mdspan: a view needs at most 8 axes, a strided layout and an accessor of plain memory; "
                "copy the elements into a tensor");
  if constexpr (plain) {
    Dims shape;
    for (std::size_t axis = 0; axis != M::rank(); ++axis) shape.push_back(static_cast<Index>(m.extent(axis)));
    const Layout layout(shape, detail::strides_of_mapping(m.mapping()));
    T* first = m.data_handle();
    if (layout.count() > 0) {
      const auto last = static_cast<std::size_t>(m.mapping().required_span_size() - 1);
      if (&m.accessor().access(first, last) != first + last) {
        detail::fail("from_mdspan", "the accessor does not index its pointer as an array");
      }
      first += [&]<std::size_t... Axis>(std::index_sequence<Axis...>) {
        return m.mapping()(static_cast<typename M::index_type>(0 * Axis)...);
      }
      (std::make_index_sequence<M::rank()>{});
    }
    return detail::borrow<detail::static_extents_of<M>()>(first, layout.shape, layout.strides);
  } else {
    return Invalid{};
  }
}

/// An mdspan of X's elements. `Target` is a layout, or a whole mdspan type. Throws if it cannot express X's strides.
template <class Target, Expr X>
auto to_mdspan(X&& x) {
  if constexpr (!detail::check_lends<X>()) {
    return Invalid{};
  } else if constexpr (!detail::Mdspan<Target>) {
    return weft::to_mdspan<decltype(detail::mdspan_type<X, Target>(std::make_index_sequence<rank_v<X>>{}))>(x);
  } else if constexpr (detail::check_viewed_as<typename Target::element_type, detail::static_extents_of<Target>(),
                                               X>()) {
    return Target(x.data(), detail::mapping_for<Target>(x.layout()));
  } else {
    return Invalid{};
  }
}

/// With layout_right for a tensor, and layout_stride for a slice, View or Constant.
template <int = 0, Expr X>  // the int keeps `to_mdspan<Target>` from naming this overload
WEFT_INLINE auto to_mdspan(X&& x) {
  using Policy = std::conditional_t<detail::IsStrided<X>, md::layout_stride, md::layout_right>;
  return weft::to_mdspan<Policy, X>(std::forward<X>(x));
}

}  // namespace WEFT_ISA
}  // namespace weft

#pragma pop_macro("max")
#pragma pop_macro("min")
