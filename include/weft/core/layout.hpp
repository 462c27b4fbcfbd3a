#pragma once

#include <cstddef>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <string_view>

#include "weft/core/dims.hpp"
#include "weft/core/extents.hpp"
#include "weft/core/subscript.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

// These take a Shape or a Dims, so that code which knows its rank pays for no more axes than it has.

template <class Numbers>
WEFT_INLINE constexpr Numbers row_major_strides(const Numbers& shape) {
  Numbers strides = shape;
  Index stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= greater(shape[axis], 1);
  }
  return strides;
}

WEFT_INLINE constexpr bool is_row_major(const Dims& shape, const Dims& strides) {
  Index count = 1;
  bool dense = true;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    dense &= shape[axis] == 1 || strides[axis] == count;
    count *= shape[axis];
  }
  return dense || count == 0;
}

template <std::size_t Rank>
WEFT_INLINE constexpr bool is_row_major(const Shape<Rank>& shape, const Shape<Rank>& strides) {
  Index count = 1;
  WEFT_UNROLL
  for (std::size_t skip = 1; skip <= Rank; ++skip) {
    if (__builtin_expect(strides[Rank - skip] != count, 0) && shape[Rank - skip] != 1) return count_of(shape) == 0;
    count *= shape[Rank - skip];
  }
  return true;
}

/// A permutation of all axes, with negative ones counted from the end.
constexpr Dims checked_order(Dims order, std::size_t rank) {
  if (order.size() != rank) fail("permute", "order ", order, " does not list ", rank, " axes");
  checked_axes("permute", order, rank);
  for (std::size_t axis = 0; axis < rank; ++axis) order[axis] += order[axis] < 0 ? static_cast<Index>(rank) : 0;
  return order;
}

}  // namespace detail::inline WEFT_ISA

/// Where a tensor's elements lie: element `i` is at `offset + sum(i[axis] * strides[axis])`, counted in elements.
/// Strides may be zero or negative.
struct Layout {
  Dims shape;
  Dims strides;
  Index offset = 0;

  /// Rank 0: one element.
  WEFT_INLINE constexpr Layout() = default;

  /// Row-major and contiguous.
  WEFT_TAGGED explicit Layout(const Dims& extents) : shape(extents) {
    detail::checked_bytes("Layout", shape, 1);
    strides = detail::row_major_strides(shape);
  }

  WEFT_TAGGED Layout(const Dims& extents, const Dims& steps, Index first = 0)
      : shape(extents), strides(steps), offset(first) {
    detail::checked_bytes("Layout", shape, 1);
    if (steps.size() != shape.size()) detail::fail("Layout", "strides ", steps, " do not fit shape ", shape);
  }

  /// For a shape and strides that are known to be valid.
  WEFT_INLINE static constexpr Layout unchecked(const Dims& extents, const Dims& steps, Index first = 0) {
    return {Unchecked{}, extents, steps, first};
  }
  /// The numbers go straight to their place: copying a Dims that was just written waits for its stores.
  template <std::size_t Rank>
  WEFT_INLINE static constexpr Layout unchecked(const Shape<Rank>& extents, const Shape<Rank>& steps) {
    return {Unchecked{}, extents, steps, 0};
  }

  WEFT_INLINE constexpr std::size_t rank() const { return shape.size(); }
  WEFT_INLINE constexpr Index count() const { return shape.product(); }
  WEFT_INLINE constexpr bool is_contiguous() const { return detail::is_row_major(shape, strides); }

  /// The number of positions from the lowest element to the highest, gaps included.
  WEFT_TAGGED constexpr Index span() const {
    if (count() == 0) return 0;
    Index length = 1;
    for (std::size_t axis = 0; axis < rank(); ++axis) length += detail::magnitude(strides[axis]) * (shape[axis] - 1);
    return length;
  }

  WEFT_TAGGED constexpr Layout permute(const Dims& order) const {
    const Dims axes = detail::checked_order(order, rank());
    return unchecked(detail::permuted(shape, axes), detail::permuted(strides, axes), offset);
  }

  WEFT_TAGGED constexpr Layout unsqueeze(Index axis) const {
    Layout result = *this;
    result.append(1, 0);
    return result.permute(detail::moving_axis(rank() + 1, rank(), detail::checked_axis("unsqueeze", axis, rank() + 1)));
  }

  WEFT_TAGGED constexpr Layout squeeze(Index axis) const {
    const std::size_t dropped = detail::checked_axis("squeeze", axis, rank());
    if (shape[dropped] != 1) detail::fail("squeeze", "axis ", axis, " of shape ", shape, " does not have extent 1");
    Layout result = unchecked({}, {}, offset);
    for (std::size_t kept = 0; kept < rank(); ++kept) {
      if (kept != dropped) result.append(shape[kept], strides[kept]);
    }
    return result;
  }

  WEFT_TAGGED constexpr Layout flip(Index axis) const {
    const std::size_t flipped = detail::checked_axis("flip", axis, rank());
    Layout result = *this;
    result.offset += detail::greater(shape[flipped] - 1, 0) * strides[flipped];
    result.strides[flipped] = -strides[flipped];
    return result;
  }

  /// The stride along `axis` of a result of rank `result_rank` to which this layout is broadcast.
  WEFT_INLINE constexpr Index broadcast_stride(std::size_t axis, std::size_t result_rank) const {
    const std::size_t skip = result_rank - 1 - axis;
    return skip >= rank() || shape.back(skip) == 1 ? 0 : strides.back(skip);
  }

  WEFT_TAGGED Layout broadcast(const Dims& wanted) const {
    detail::checked_bytes("broadcast", wanted, 1);
    if (!detail::may_stretch(shape, wanted)) detail::fail("broadcast", "cannot stretch ", shape, " to ", wanted);
    Layout result = unchecked(wanted, wanted, offset);
    for (std::size_t axis = 0; axis < wanted.size(); ++axis)
      result.strides[axis] = broadcast_stride(axis, wanted.size());
    return result;
  }

  WEFT_TAGGED constexpr Layout slice(std::span<const Subscript> subscripts) const {
    if (!detail::subscripts_fit(subscripts, rank())) detail::fail("slice", "the subscripts do not fit shape ", shape);
    Layout result = unchecked({}, {}, offset);
    detail::for_each_subscript(subscripts, rank(), [&](const Subscript& subscript, std::size_t axis) {
      if (subscript.kind == SubscriptKind::newaxis) {
        result.append(1, 0);
      } else if (subscript.kind == SubscriptKind::index) {
        result.offset += detail::checked_index(subscript.start, shape[axis], axis) * strides[axis];
      } else {
        result.append_range(subscript, shape[axis], strides[axis]);
      }
    });
    return result;
  }

  /// The same elements in row-major order under another shape, or nothing if no strides express that.
  /// One extent may be -1.
  WEFT_TAGGED constexpr std::optional<Layout> reshape(const Dims& wanted) const {
    const Dims extents = detail::checked_reshape(shape, wanted);
    Layout result = unchecked(extents, detail::row_major_strides(extents), offset);
    if (is_contiguous()) return result;
    // From the back, each new axis is cut from a run of old axes that steps evenly through memory.
    std::size_t old_axis = rank();
    Index run_length = 1;
    Index run_stride = 1;
    for (std::size_t axis = extents.size(); axis-- > 0;) {
      while (run_length % extents[axis] != 0) {
        --old_axis;
        if (run_length == 1) run_stride = strides[old_axis];
        if (shape[old_axis] != 1 && strides[old_axis] != run_stride * run_length) return std::nullopt;
        run_length *= shape[old_axis];
      }
      result.strides[axis] = run_stride;
      run_stride *= extents[axis];
      run_length /= extents[axis];
    }
    return result;
  }

  WEFT_INLINE friend constexpr bool operator==(const Layout&, const Layout&) = default;

 private:
  struct Unchecked {};

  template <class Numbers>
  WEFT_INLINE constexpr Layout(Unchecked /*tag*/, const Numbers& extents, const Numbers& steps, Index first)
      : shape(extents), strides(steps), offset(first) {}

  WEFT_INLINE constexpr void append(Index extent, Index stride) {
    shape.push_back(extent);
    strides.push_back(stride);
  }

  WEFT_TAGGED constexpr void append_range(const Subscript& range, Index extent, Index stride) {
    const Index least = range.step > 0 ? 0 : -1;
    const auto clip = [&](Index end) {
      return detail::greater(least, detail::lesser(end < 0 ? end + extent : end, extent + least));
    };
    const Index start = clip(range.start);
    const Index distance = range.step > 0 ? clip(range.stop) - start : start - clip(range.stop);
    const Index length = distance > 0 ? (distance - 1) / detail::magnitude(range.step) + 1 : 0;
    offset += length > 0 ? start * stride : 0;
    append(length, length > 1 ? stride * range.step : stride);
  }
};

inline namespace WEFT_ISA {

inline std::string to_string(const Layout& layout) {
  std::string text;
  const auto add = [&](std::string_view label, const auto& value) {
    detail::append_text(text, label);
    detail::append(text, value);
  };
  add("{shape=", layout.shape);
  add(", strides=", layout.strides);
  if (layout.offset != 0) add(", off=", layout.offset);
  detail::append_text(text, "}");
  return text;
}

inline std::ostream& operator<<(std::ostream& out, const Dims& dims) { return out << to_string(dims); }
inline std::ostream& operator<<(std::ostream& out, const Layout& layout) { return out << to_string(layout); }

}  // namespace WEFT_ISA
}  // namespace weft
