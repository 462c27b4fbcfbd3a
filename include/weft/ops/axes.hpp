#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <string_view>

#include "weft/core/dims.hpp"
#include "weft/core/subscript.hpp"
#include "weft/tensor/concepts.hpp"

namespace weft {

template <Index... Axes>
struct StaticAxes {};

/// One or more axes that are checked at compile time and keep the result's static extents.
template <Index... Axes>
inline constexpr StaticAxes<Axes...> axis{};

namespace detail::inline WEFT_ISA {

/// What `{}` means as a list of axes.
struct NoAxes {};
struct AllAxes {};

inline constexpr AxisSet unknown_axes = ~0U;

/// The axes argument of a function on a tensor of rank `Rank`: how many it names, and which if the type says so.
template <class Argument, std::size_t Rank>
struct AxesOf {
  static constexpr bool is_axes = false;
};

template <std::size_t Count, std::size_t Rank>
struct AxesOf<Shape<Count>, Rank> {
  static constexpr bool is_axes = true;
  static constexpr bool valid = Count <= Rank;
  static constexpr std::size_t count = Count;
  static constexpr AxisSet known = Count == 0 || Count == Rank ? every_axis(Count) : unknown_axes;
  WEFT_INLINE static AxisSet set(std::string_view where, const Shape<Count>& axes) {
    return checked_axes(where, axes, Rank);
  }
};

template <IndexArgument I, std::size_t Rank>
struct AxesOf<I, Rank> : AxesOf<Shape<1>, Rank> {
  WEFT_INLINE static AxisSet set(std::string_view where, I axis) {
    return 1U << checked_axis(where, to_index(axis), Rank);
  }
};

template <AxisSet Set, std::size_t Count, bool Valid = true>
struct KnownAxes {
  static constexpr bool is_axes = true;
  static constexpr bool valid = Valid;
  static constexpr std::size_t count = Count;
  static constexpr AxisSet known = Set;
  static constexpr AxisSet set(std::string_view /*where*/, auto /*argument*/) { return Set; }
};

/// The axes that are in range, each once.
template <std::size_t Rank, Index... Axes>
inline constexpr AxisSet valid_axes = ((is_axis(Axes, Rank) ? 1U << (Axes < 0 ? Axes + Index{Rank} : Axes) : 0U) | ... |
                                       0U);

template <Index... Axes, std::size_t Rank>
struct AxesOf<StaticAxes<Axes...>, Rank> : KnownAxes<valid_axes<Rank, Axes...>, sizeof...(Axes),
                                                     std::popcount(valid_axes<Rank, Axes...>) == sizeof...(Axes)> {};

template <std::size_t Rank>
struct AxesOf<NoAxes, Rank> : KnownAxes<0, 0> {};
template <std::size_t Rank>
struct AxesOf<AllAxes, Rank> : KnownAxes<every_axis(Rank), Rank> {};

/// Whether the argument can name axes of that rank. It explains itself if not.
template <class Argument, std::size_t Rank>
constexpr bool check_axes() {
  if constexpr (!AxesOf<Argument, Rank>::is_axes) {
    static_assert(
        never<Argument>,
        "weft: axes are an integer, a braced list or weft::axis<N>; to compare two tensors use maximum or minimum");
    return false;
  } else {
    static_assert(AxesOf<Argument, Rank>::valid,
                  "weft: an axis is out of range or is named twice; name each once, from -rank to rank - 1");
    return AxesOf<Argument, Rank>::valid;
  }
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft
