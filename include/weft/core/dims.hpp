#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "weft/core/config.hpp"
#include "weft/core/error.hpp"

namespace weft {

/// The type of every size, stride and index.
using Index = std::int64_t;

/// An extent that is known only at run time.
inline constexpr Index dyn = -1;

inline constexpr std::size_t max_rank = 8;

/// A std::array that is weft's own, so that lookup finds its `<<`.
template <std::size_t Rank>
struct Shape : std::array<Index, Rank> {
  using std::array<Index, Rank>::operator[];

  /// A negative axis counts from the end.
  template <std::signed_integral I>
  WEFT_INLINE constexpr Index& operator[](I axis) {
    return (*this)[static_cast<std::size_t>(axis) + (axis < 0 ? Rank : 0)];
  }
  template <std::signed_integral I>
  WEFT_INLINE constexpr const Index& operator[](I axis) const {
    return (*this)[static_cast<std::size_t>(axis) + (axis < 0 ? Rank : 0)];
  }
};

/// One number in a braced shape or list of axes. It takes any integer, where Index would be a narrowing error.
struct Extent {
  Index value;

  template <std::integral I>
  WEFT_INLINE constexpr Extent(I number) : value(static_cast<Index>(number)) {}
  WEFT_INLINE constexpr operator Index() const { return value; }
};

namespace detail::inline WEFT_ISA {

[[noreturn, gnu::cold]] WEFT_NOINLINE inline void fail_for_rank() {
  fail("Dims", "a tensor has at most ", max_rank, " axes");
}

}  // namespace detail::inline WEFT_ISA

/// One number for each axis, with the rank known only at run time. Shape rules are written over it, so that they also
/// serve at compile time, where an extent may be `dyn`.
struct Dims {
  Index values[max_rank] = {};
  std::size_t rank = 0;

  WEFT_INLINE constexpr Dims() = default;
  WEFT_INLINE constexpr Dims(std::initializer_list<Extent> numbers) {
    for (const Extent number : numbers) push_back(number);
  }
  template <std::size_t Rank>
  WEFT_INLINE constexpr Dims(const Shape<Rank>& shape) : rank(Rank) {
    static_assert(Rank <= max_rank, "weft: a tensor has at most 8 axes; merge some of them");
    for (std::size_t axis = 0; axis != Rank; ++axis) values[axis] = shape[axis];
  }
  template <std::size_t Rank>
  WEFT_INLINE constexpr Dims(const Extent (&numbers)[Rank]) : rank(Rank) {
    static_assert(Rank <= max_rank, "weft: a tensor has at most 8 axes; merge some of them");
    for (std::size_t axis = 0; axis != Rank; ++axis) values[axis] = numbers[axis];
  }

  WEFT_INLINE static constexpr Dims filled(std::size_t rank, Index value) {
    Dims dims;
    for (std::size_t axis = 0; axis < rank; ++axis) dims.push_back(value);
    return dims;
  }

  WEFT_INLINE constexpr std::size_t size() const { return rank; }
  WEFT_INLINE constexpr Index& operator[](std::size_t axis) { return values[axis]; }
  WEFT_INLINE constexpr Index operator[](std::size_t axis) const { return values[axis]; }
  /// A negative axis counts from the end.
  template <std::signed_integral I>
  WEFT_INLINE constexpr Index& operator[](I axis) {
    return values[static_cast<std::size_t>(axis) + (axis < 0 ? rank : 0)];
  }
  template <std::signed_integral I>
  WEFT_INLINE constexpr Index operator[](I axis) const {
    return values[static_cast<std::size_t>(axis) + (axis < 0 ? rank : 0)];
  }
  WEFT_INLINE constexpr const Index* begin() const { return values; }
  WEFT_INLINE constexpr const Index* end() const { return values + rank; }
  /// The last number, or the one `skip` places before it.
  WEFT_INLINE constexpr Index back(std::size_t skip = 0) const { return values[rank - 1 - skip]; }

  WEFT_INLINE constexpr void push_back(Index value) {
    if (rank >= max_rank) detail::fail_for_rank();
    values[rank++] = value;
  }

  /// The numbers of the axes in [first, last).
  WEFT_TAGGED constexpr Dims part(std::size_t first, std::size_t last) const {
    Dims dims;
    for (std::size_t axis = first; axis < last; ++axis) dims.push_back(values[axis]);
    return dims;
  }

  WEFT_INLINE constexpr Index product() const {
    Index total = 1;
    for (std::size_t axis = 0; axis < rank; ++axis) total *= values[axis];
    return total;
  }

  template <std::size_t Rank>
  WEFT_INLINE constexpr Shape<Rank> fixed() const {
    Shape<Rank> shape{};
    for (std::size_t axis = 0; axis != Rank; ++axis) shape[axis] = values[axis];
    return shape;
  }

  WEFT_INLINE friend constexpr bool operator==(const Dims& a, const Dims& b) {
    bool equal = a.rank == b.rank;
    for (std::size_t axis = 0; equal && axis < a.rank; ++axis) equal = a[axis] == b[axis];
    return equal;
  }
};

/// The extents in a type, each a number or `dyn`.
template <Index... Values>
struct Extents {
  static constexpr Dims dims = Shape<sizeof...(Values)>{Values...};
};

/// Stands for extents that are all `dyn`. It does not depend on the rank, which keeps `Tensor<T, Rank>` deducible.
struct DynamicExtents {};

inline namespace WEFT_ISA {

/// Such as "[2, 3]".
inline std::string to_string(const Dims& dims) {
  std::string text;
  detail::append_text(text, "[");
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (axis > 0) detail::append_text(text, ", ");
    detail::append(text, dims[axis]);
  }
  detail::append_text(text, "]");
  return text;
}

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

constexpr Index lesser(Index a, Index b) { return a < b ? a : b; }
constexpr Index greater(Index a, Index b) { return a > b ? a : b; }
constexpr Index magnitude(Index a) { return a < 0 ? -a : a; }
constexpr Index ceil_div(Index count, Index size) { return (count + size - 1) / size; }
constexpr Index round_up(Index count, Index size) { return ceil_div(count, size) * size; }

/// The block size that covers `count` in as few blocks as `limit` does, all about equal. It is a multiple of `unit`.
constexpr Index even_block(Index count, Index limit, Index unit = 1) {
  return round_up(count <= limit ? count : ceil_div(count, ceil_div(count, limit)), unit);
}

template <std::size_t Rank>
WEFT_INLINE constexpr Index count_of(const Shape<Rank>& shape) {
  Index count = 1;
  WEFT_UNROLL
  for (std::size_t axis = 0; axis != Rank; ++axis) count *= shape[axis];
  return count;
}

template <std::size_t Rank>
WEFT_INLINE constexpr bool same_shape(const Shape<Rank>& a, const Shape<Rank>& b) {
  bool equal = true;
  WEFT_UNROLL
  for (std::size_t axis = 0; axis != Rank; ++axis) equal &= a[axis] == b[axis];
  return equal;
}

/// The bytes that a shape from outside needs, or an error if it is negative or too large to address.
WEFT_NOINLINE inline std::size_t checked_bytes(std::string_view where, const Dims& shape, std::size_t element_size) {
  auto bytes = static_cast<std::ptrdiff_t>(element_size);
  for (const Index extent : shape) {
    if (extent < 0) fail(where, "shape ", shape, " has a negative extent");
    if (__builtin_mul_overflow(bytes, greater(extent, 1), &bytes)) fail(where, "shape ", shape, " is too large");
  }
  return shape.product() == 0 ? 0 : static_cast<std::size_t>(bytes);
}

constexpr bool is_axis(Index axis, std::size_t rank) {
  return axis >= -static_cast<Index>(rank) && axis < static_cast<Index>(rank);
}

/// Counts a negative axis from the end.
constexpr std::size_t checked_axis(std::string_view where, Index axis, std::size_t rank) {
  if (!is_axis(axis, rank)) fail(where, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<std::size_t>(axis < 0 ? axis + static_cast<Index>(rank) : axis);
}

/// A set of axes: bit `a` stands for axis `a`.
using AxisSet = unsigned;

constexpr AxisSet every_axis(std::size_t rank) { return (1U << rank) - 1; }
constexpr bool holds(AxisSet axes, std::size_t axis) { return ((axes >> axis) & 1U) != 0; }

constexpr AxisSet checked_axes(std::string_view where, const Dims& axes, std::size_t rank) {
  AxisSet set = 0;
  for (const Index given : axes) {
    const std::size_t axis = checked_axis(where, given, rank);
    if (holds(set, axis)) fail(where, "axis ", axis, " is repeated in ", axes);
    set |= 1U << axis;
  }
  return set;
}

/// 0, 1, 2 and so on: the order that permutes nothing.
constexpr Dims natural_order(std::size_t rank) {
  Dims order;
  for (std::size_t axis = 0; axis < rank; ++axis) order.push_back(static_cast<Index>(axis));
  return order;
}

/// The order that takes axis `from` to place `to` and keeps the others in sequence.
WEFT_NOINLINE constexpr Dims moving_axis(std::size_t rank, std::size_t from, std::size_t to) {
  Dims order;
  for (std::size_t place = 0; place < rank; ++place) {
    const std::size_t other = place - (place > to ? 1 : 0);
    order.push_back(static_cast<Index>(place == to ? from : other + (other >= from ? 1 : 0)));
  }
  return order;
}

constexpr Dims permuted(const Dims& dims, const Dims& order) {
  Dims result = order;
  for (std::size_t axis = 0; axis < order.size(); ++axis) result[axis] = dims[static_cast<std::size_t>(order[axis])];
  return result;
}

constexpr Dims inverse_order(const Dims& order) {
  Dims result = order;
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    result[static_cast<std::size_t>(order[axis])] = static_cast<Index>(axis);
  }
  return result;
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

template <std::size_t Rank>
struct std::tuple_size<weft::Shape<Rank>> : std::tuple_size<std::array<weft::Index, Rank>> {};
template <std::size_t Axis, std::size_t Rank>
struct std::tuple_element<Axis, weft::Shape<Rank>> : std::tuple_element<Axis, std::array<weft::Index, Rank>> {};
