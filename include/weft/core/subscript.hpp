#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "weft/core/dims.hpp"

namespace weft {

enum class SubscriptKind : std::uint8_t { index, range, whole, newaxis, ellipsis };

/// One argument of `x(...)`.
struct Subscript {
  SubscriptKind kind;
  Index start, stop, step;

  WEFT_INLINE friend constexpr bool operator==(const Subscript&, const Subscript&) = default;
};

/// A subscript whose kind is in its type, so that a slice's rank and static extents are known at compile time.
template <SubscriptKind Kind>
struct SubscriptOf {
  static constexpr SubscriptKind kind = Kind;
  Subscript value;
};

/// NumPy's `:`.
inline constexpr SubscriptOf<SubscriptKind::whole> whole{{SubscriptKind::whole, 0, INT64_MAX, 1}};
/// Inserts an axis of extent 1.
inline constexpr SubscriptOf<SubscriptKind::newaxis> newaxis{{SubscriptKind::newaxis, 0, 0, 0}};
/// NumPy's `...`: as many whole axes as the other subscripts leave.
inline constexpr SubscriptOf<SubscriptKind::ellipsis> ellipsis{{SubscriptKind::ellipsis, 0, 0, 0}};

struct None {};
/// An open end of a `range`.
inline constexpr None none{};

inline namespace WEFT_ISA {

template <class T>
concept RangeEnd = std::integral<T> || std::same_as<T, None>;

/// NumPy's `start:stop:step`. A negative end counts from the back, and both ends are clipped to the axis.
template <RangeEnd Start, RangeEnd Stop>
constexpr SubscriptOf<SubscriptKind::range> range(Start start, Stop stop, Index step = 1) {
  if (step == 0) detail::fail("range", "the step must not be 0");
  const auto given_or = [](auto end, Index open) {
    if constexpr (std::same_as<decltype(end), None>) {
      return open;
    } else {
      return end > 0 && static_cast<std::uint64_t>(end) > INT64_MAX ? INT64_MAX : static_cast<Index>(end);
    }
  };
  const Index first = given_or(start, step > 0 ? 0 : INT64_MAX);
  const Index last = given_or(stop, step > 0 ? INT64_MAX : INT64_MIN);
  return {{SubscriptKind::range, first, last, detail::greater(step, -INT64_MAX)}};
}

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

template <class T>
concept IndexArgument = std::integral<T> && !std::same_as<T, bool>;

template <class T>
concept SubscriptArgument = IndexArgument<T> || std::same_as<T, SubscriptOf<T::kind>>;

/// A huge unsigned index must stay out of range, not turn into a negative one that counts from the back.
template <IndexArgument I>
WEFT_INLINE constexpr Index to_index(I index) {
  if constexpr (std::is_unsigned_v<I>) return index > I(INT64_MAX) ? INT64_MAX : static_cast<Index>(index);
  return static_cast<Index>(index);
}

template <SubscriptArgument T>
constexpr Subscript to_subscript(T argument) {
  if constexpr (IndexArgument<T>) {
    return {SubscriptKind::index, to_index(argument), 0, 0};
  } else {
    return argument.value;
  }
}

/// A subscript of the same kind as T, for the rules that run at compile time.
template <class T>
inline constexpr Subscript subscript_like = {T::kind, 0, 0, 1};
template <IndexArgument T>
inline constexpr Subscript subscript_like<T> = {SubscriptKind::index, 0, 0, 0};

constexpr std::size_t count_kind(std::span<const Subscript> subscripts, SubscriptKind kind) {
  std::size_t count = 0;
  for (const Subscript& subscript : subscripts) count += subscript.kind == kind ? 1 : 0;
  return count;
}

constexpr std::size_t axes_named(std::span<const Subscript> subscripts) {
  return subscripts.size() - count_kind(subscripts, SubscriptKind::newaxis) -
         count_kind(subscripts, SubscriptKind::ellipsis);
}

/// Calls `visit(subscript, axis)` in order, with `whole` for each axis that an ellipsis or the list's end stands for.
template <class Visit>
constexpr void for_each_subscript(std::span<const Subscript> subscripts, std::size_t rank, Visit visit) {
  std::size_t axis = 0;
  for (const Subscript& subscript : subscripts) {
    if (subscript.kind == SubscriptKind::ellipsis) {
      for (std::size_t left = rank - axes_named(subscripts); left > 0; --left) visit(whole.value, axis++);
    } else {
      visit(subscript, axis);
      axis += subscript.kind == SubscriptKind::newaxis ? 0 : 1;
    }
  }
  while (axis < rank) visit(whole.value, axis++);
}

constexpr bool subscripts_fit(std::span<const Subscript> subscripts, std::size_t rank) {
  return axes_named(subscripts) <= rank && count_kind(subscripts, SubscriptKind::ellipsis) <= 1 &&
         rank + count_kind(subscripts, SubscriptKind::newaxis) - count_kind(subscripts, SubscriptKind::index) <=
             max_rank;
}

/// What the kinds of the subscripts alone say about the result's extents.
constexpr Dims sliced_extents(const Dims& extents, std::span<const Subscript> subscripts) {
  Dims result;
  for_each_subscript(subscripts, extents.size(), [&](const Subscript& subscript, std::size_t axis) {
    if (subscript.kind == SubscriptKind::whole) result.push_back(extents[axis]);
    if (subscript.kind == SubscriptKind::range) result.push_back(dyn);
    if (subscript.kind == SubscriptKind::newaxis) result.push_back(1);
  });
  return result;
}

WEFT_INLINE constexpr Index checked_index(Index index, Index extent, std::size_t axis) {
  if (index < -extent || index >= extent) {
    fail("at", "index ", index, " is out of range for axis ", axis, " of extent ", extent);
  }
  return index < 0 ? index + extent : index;
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft
