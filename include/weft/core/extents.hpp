#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/core/dims.hpp"

// Rules over extents that may be `dyn`. Each runs at compile time on a type's extents and at run time on a shape.

namespace weft::detail::inline WEFT_ISA {

constexpr bool all_static(const Dims& extents) {
  bool known = true;
  for (const Index extent : extents) known &= extent != dyn;
  return known;
}

constexpr Dims with_dyn_as(Dims extents, Index stand_in) {
  for (Index& extent : std::span(extents.values, extents.size())) extent = extent == dyn ? stand_in : extent;
  return extents;
}

/// Throws if what is known of a result's extents is already too large to address.
inline void check_size(std::string_view where, const Dims& extents, std::size_t element_size) {
  checked_bytes(where, with_dyn_as(extents, 1), element_size);
}

constexpr bool may_divide(Index divisor, Index extent) { return extent == dyn || extent % divisor == 0; }

/// Small tensors hold their elements inline, and expressions copy them.
inline constexpr std::size_t small_bytes = 256;

constexpr bool is_small(const Dims& extents, std::size_t element_size) {
  return all_static(extents) && static_cast<std::size_t>(extents.product()) * element_size <= small_bytes;
}

constexpr bool may_equal(Index a, Index b) { return a == b || a == dyn || b == dyn; }

constexpr bool may_equal(const Dims& a, const Dims& b) {
  bool equal = a.size() == b.size();
  for (std::size_t axis = 0; equal && axis < a.size(); ++axis) equal = may_equal(a[axis], b[axis]);
  return equal;
}

WEFT_INLINE constexpr bool may_broadcast(Index a, Index b) { return a == 1 || b == 1 || may_equal(a, b); }

WEFT_INLINE constexpr Index broadcast_extent(Index a, Index b) { return a == 1 || (a == dyn && b != 1) ? b : a; }

/// Shapes align on the right, and missing axes count as 1.
constexpr Index extent_from_end(const Dims& shape, std::size_t skip) {
  return skip < shape.size() ? shape.back(skip) : 1;
}

constexpr bool may_broadcast(const Dims& a, const Dims& b) {
  bool fits = true;
  for (std::size_t skip = 0; skip < a.size(); ++skip) fits &= may_broadcast(a.back(skip), extent_from_end(b, skip));
  return fits;
}

/// The common shape of two that `may_broadcast`.
constexpr Dims broadcast_shape(const Dims& a, const Dims& b) {
  Dims result = a.size() > b.size() ? a : b;
  for (std::size_t skip = 0; skip < result.size(); ++skip) {
    result[result.size() - 1 - skip] = broadcast_extent(extent_from_end(a, skip), extent_from_end(b, skip));
  }
  return result;
}

/// Whether `from` can become `to` by stretching its own axes only.
constexpr bool may_stretch(const Dims& from, const Dims& to) {
  bool fits = from.size() <= to.size();
  for (std::size_t skip = 0; fits && skip < from.size(); ++skip) {
    fits = from.back(skip) == 1 || may_equal(from.back(skip), to.back(skip));
  }
  return fits;
}

/// Replaces the one -1 that `wanted` may hold, and checks that it has as many elements as `shape`.
constexpr Dims checked_reshape(const Dims& shape, const Dims& wanted) {
  Dims result = wanted;
  Index* inferred = nullptr;
  Index known = 1;
  Index addressed = 1;
  bool valid = true;
  for (Index& extent : std::span(result.values, result.size())) {
    if (extent == -1 && inferred == nullptr) {
      inferred = &extent;
    } else {
      valid = valid && extent >= 0 && !__builtin_mul_overflow(addressed, greater(extent, 1), &addressed);
      known = valid ? known * extent : 0;
    }
  }
  const Index count = shape.product();
  valid &= inferred == nullptr ? known == count : known != 0 && count % known == 0;
  if (!valid) fail("reshape", "cannot reshape ", shape, " to ", wanted);
  if (inferred != nullptr) *inferred = count / known;
  return result;
}

template <class ExtentsType, std::size_t Rank>
inline constexpr Dims dims_of = ExtentsType::dims;
template <std::size_t Rank>
inline constexpr Dims dims_of<DynamicExtents, Rank> = Dims::filled(Rank < max_rank ? Rank : max_rank,
                                                                   dyn);  // Tensor reports a higher rank

/// The inverse of `dims_of`. It is a class because g++ 12 crashes on aliases that take a Dims.
template <Dims Values>
struct ExtentsFor {
  template <std::size_t... Axes>
  static auto type_of(std::index_sequence<Axes...> /*axes*/) {
    return std::conditional_t<((Values.values[Axes] == dyn) && ...), DynamicExtents, Extents<Values.values[Axes]...>>{};
  }
  using Type = decltype(type_of(std::make_index_sequence<Values.rank>{}));
};

}  // namespace weft::detail::inline WEFT_ISA
