#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "weft/expr/node.hpp"
#include "weft/kernels/gather.hpp"
#include "weft/ops/axes.hpp"
#include "weft/ops/bounds.hpp"
#include "weft/ops/cast.hpp"
#include "weft/ops/selection.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

template <class E>
concept IndexTensor = Expr<E> && is_integer(dtype_v<value_t<E>>);

/// As int64. A huge unsigned index must stay out of range, not turn into a negative one that counts from the back.
template <IndexTensor I>
WEFT_INLINE decltype(auto) as_indices(I&& indices) {
  if constexpr (dtype_v<value_t<I>> == DType::uint64) {
    return weft::cast<Index>(weft::minimum(std::forward<I>(indices), INT64_MAX));
  } else {
    return as_type<DType::int64>(std::forward<I>(indices));
  }
}

/// For contiguous tensors, and indices that take the place of `axis`.
template <class T, class X, class I>
WEFT_INLINE void gather_one_axis(std::string_view where, T* out, const X& x, std::size_t axis, const I& indices,
                                 bool wrap_negative) {
  const Index count = count_of(indices.shape());
  const Index extent = x.shape()[axis];
  const Index wrap = check_indices(where, indices.data(), count, extent, wrap_negative);
  gather_dense(as_bits(out), as_bits(x.data()), count_between(x.shape(), 0, axis), extent,
               count_between(x.shape(), axis + 1), indices.data(), count, 0, wrap);
}

/// Indexes `Axes`. The indices' common shape starts at axis `Place` of the result.
template <AxisSet Axes, std::size_t Place>
struct Gather : Selection {
  static constexpr std::string_view name = "gather";
  static constexpr bool runs_dense = Axes == 1U << Place;

  template <class... Indices>
  static constexpr Dims extents(const Dims& x, const Indices&... indices) {
    return replacing_axes(x, Axes, Place, Elementwise::extents(indices...));
  }
  template <class... Indices>
  static Dims shape(const Dims& x, const Indices&... indices) {
    const Dims common = Elementwise::extents(indices...);
    if (!(may_stretch(indices, common) && ...)) fail_to_broadcast(name, indices...);
    return extents(x, indices...);
  }
  template <class T, class... Indices>
  void run(const Array& out, const Array& x, const Indices&... indices) const {
    const Array arrays[] = {indices...};
    gather_axes<sizeof(T)>(name, out, x, Axes, arrays, Place, true);
  }
  WEFT_INLINE bool run_dense(auto* out, const auto& /*shape*/, const auto& x, const auto& indices) const {
    gather_one_axis(name, out, x, Place, indices, true);
    return true;
  }
  bool operator==(const Gather&) const = default;
};

struct TakeAlongAxis : Selection {
  static constexpr std::string_view name = "take_along_axis";
  static constexpr bool runs_dense = true;
  std::size_t axis;

  static constexpr Dims extents(const Dims& x, const Dims& /*indices*/) { return Dims::filled(x.size(), dyn); }
  Dims shape(const Dims& x, const Dims& indices) const {
    Dims others = x;
    others[axis] = 1;
    if (!may_broadcast(others, indices)) {
      fail(name, "shapes ", x, " and ", indices, " do not broadcast outside axis ", axis);
    }
    return broadcast_shape(others, indices);
  }
  template <class T>
  void run(const Array& out, const Array& x, const Array& indices) const {
    const Index wrap = check_indices(name, indices, x.shape()[axis], true);
    Array origins = x;
    origins.layout.shape[axis] = 1;
    gather_along<sizeof(T)>(out, origins, indices, {wrap, x.strides()[axis]});
  }
  template <std::size_t Rank>
  WEFT_INLINE bool run_dense(auto* out, const Shape<Rank>& shape, const auto& x, const auto& indices) const {
    const Index rows = count_between(shape, 0, Rank - 1);
    if (axis != Rank - 1 || !same_shape(indices.shape(), shape) || count_between(x.shape(), 0, Rank - 1) != rows)
      return false;
    const Index cols = shape.back();
    const Index wrap = check_indices(name, indices.data(), rows * cols, x.shape().back(), true);
    gather_dense(as_bits(out), as_bits(x.data()), rows, x.shape().back(), 1, indices.data(), cols, cols, wrap);
    return true;
  }
  void fields(auto& field) { field("axis", axis); }
  bool operator==(const TakeAlongAxis&) const = default;
};

template <AxisSet Axes, std::size_t Place, class X, class... Indices>
auto make_gather(X&& x, Indices&&... indices) {
  if constexpr (!extents_may_broadcast<Indices...>()) {
    static_assert(never<X>,
                  "weft::gather: the static extents of the indices do not broadcast; from the right, make each pair "
                  "equal or one of them 1");
    return Invalid{};
  } else if constexpr (rank_v<X> - sizeof...(Indices) + Elementwise::extents(extents_v<Indices>...).size() > max_rank) {
    static_assert(never<X>, "weft::gather: the result would have more than 8 axes; flatten the indices");
    return Invalid{};
  } else {
    return make_node(Gather<Axes, Place>{}, std::forward<X>(x), as_indices(std::forward<Indices>(indices))...);
  }
}

/// What `at<Axis>(indices)` gives.
template <Index Axis, class Held>
struct AxisIndices {
  Held indices;
};

/// The indices' shape takes the place of adjacent axes, and otherwise comes first.
constexpr std::size_t numpy_place(AxisSet axes) {
  return std::has_single_bit((axes >> std::countr_zero(axes)) + 1) ? static_cast<std::size_t>(std::countr_zero(axes))
                                                                   : 0;
}

template <Index... Axes>
constexpr bool strictly_ascend(std::size_t rank) {
  Index previous = -1;
  for (const Index given : {Axes...}) {
    const Index axis = given < 0 ? given + static_cast<Index>(rank) : given;
    if (!is_axis(given, rank) || axis <= previous) return false;
    previous = axis;
  }
  return true;
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The indices for one axis, as an argument of `gather`.
template <Index Axis, Expr I>
auto at(I&& indices) {
  using Held = decltype(detail::hold(std::forward<I>(indices)));
  return detail::AxisIndices<Axis, Held>{detail::hold(std::forward<I>(indices))};
}

/// NumPy's advanced indexing. The indices broadcast to a shape that takes the place of their axes if those are
/// adjacent, and otherwise comes first.
template <Expr X, Index... Axes, class... Indices>
auto gather(X&& x, detail::AxisIndices<Axes, Indices>... indexed) {
  if constexpr (detail::AnyInvalid<X, Indices...>) {
    return Invalid{};
  } else if constexpr (sizeof...(Axes) == 0 || !(detail::IndexTensor<Indices> && ...)) {
    static_assert(detail::never<X>,
                  "weft::gather: there are no integer indices; give at least one weft::at<axis>(indices)");
    return Invalid{};
  } else if constexpr (!detail::strictly_ascend<Axes...>(rank_v<X>)) {
    static_assert(detail::never<X>,
                  "weft::gather: the axes must lie in [-rank, rank) and strictly ascend; list them from first to last");
    return Invalid{};
  } else {
    constexpr detail::AxisSet axes = detail::valid_axes<rank_v<X>, Axes...>;
    constexpr std::size_t place = detail::numpy_place(axes);
    return detail::make_gather<axes, place>(std::forward<X>(x), std::move(indexed.indices)...);
  }
}

/// For each index, the element of `x` at that position along `axis`. The other axes broadcast.
template <Expr X, Expr I>
auto take_along_axis(X&& x, I&& indices, Extent axis) {
  if constexpr (detail::AnyInvalid<X, I>) {
    return Invalid{};
  } else if constexpr (!detail::IndexTensor<I> || rank_v<I> != rank_v<X> || rank_v<X> == 0) {
    static_assert(
        detail::never<X>,
        "weft::take_along_axis: the indices do not fit; give integers of the same rank as x, which is at least 1");
    return Invalid{};
  } else {
    const detail::TakeAlongAxis op{{}, detail::checked_axis("take_along_axis", axis, rank_v<X>)};
    return detail::make_node(op, std::forward<X>(x), detail::as_indices(std::forward<I>(indices)));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft
