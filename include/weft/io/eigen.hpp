#pragma once

// Views to and from Eigen's dense matrices and arrays.

// windows.h defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <Eigen/Core>
#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "weft/io/borrow.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

static_assert(Eigen::Dynamic == dyn);

template <class M>
inline constexpr Dims eigen_extents =
    M::IsVectorAtCompileTime != 0 ? Dims{Index{M::SizeAtCompileTime}}
                                  : Dims{Index{M::RowsAtCompileTime}, Index{M::ColsAtCompileTime}};

/// Where the elements lie, from `m.data()`.
template <class M>
Layout eigen_layout(const M& m) {
  Layout layout = Layout::unchecked({m.rows(), m.cols()}, {m.rowStride(), m.colStride()});
  // Eigen 5.0 reports wrong strides for a stepped row such as `m(1, seq(0, 5, 2))`, so addresses have the last word.
  if constexpr (std::is_lvalue_reference_v<decltype(m.coeff(0, 0))>) {
    if (m.size() > 0) {
      const auto* first = &m.coeff(0, 0);
      layout.offset = first - m.data();
      if (m.rows() > 1) layout.strides[0] = &m.coeff(1, 0) - first;
      if (m.cols() > 1) layout.strides[1] = &m.coeff(0, 1) - first;
    }
  }
  if constexpr (M::IsVectorAtCompileTime != 0) {
    layout.shape = {m.size()};
    layout.strides = {layout.strides[M::ColsAtCompileTime == 1 ? 0 : 1]};
  }
  return layout;
}

template <class M>
inline constexpr bool may_own_elements = std::derived_from<M, typename M::PlainObject>;
/// Such a Ref holds a copy of what it cannot point at.
template <class M, int Options, class Stride>
inline constexpr bool may_own_elements<Eigen::Ref<const M, Options, Stride>> = true;

template <class X>
constexpr bool check_lends_to_eigen() {
  if constexpr (check_lends<X>()) {
    constexpr bool fits = (rank_v<X> == 1 || rank_v<X> == 2) && !is_short_float(dtype_v<value_t<X>>);
    static_assert(fits,
                  "weft::to_eigen: only ranks 1 and 2 have a map, and 16-bit floats have none; reshape or convert it");
    return fits;
  } else {
    return false;
  }
}

/// The row-major matrix or the column vector with X's static extents.
template <class X>
constexpr auto eigen_type_for() {
  constexpr Index rows = extents_v<X>[0];
  constexpr Index cols = rank_v<X> == 2 ? extents_v<X>[1] : 1;
  // Eigen puts temporaries of a fixed size on the stack, and does not compile if they are too large for that.
  constexpr Index most = EIGEN_STACK_ALLOCATION_LIMIT / sizeof(value_t<X>);
  constexpr bool fixed = rows == dyn || cols == dyn || rows * cols <= most;
  constexpr auto extent = [](Index size) {
    return size == 1 || (fixed && std::in_range<int>(size)) ? static_cast<int>(size) : Eigen::Dynamic;
  };
  constexpr int order = cols == 1 && rows != 1 ? Eigen::ColMajor : Eigen::RowMajor;
  return std::type_identity<Eigen::Matrix<value_t<X>, extent(rows), extent(cols), order>>{};
}

/// Takes those of the two strides that `Stride` leaves open.
template <class Stride>
Stride eigen_stride(Index outer, Index inner) {
  constexpr Index fixed_outer = Stride::OuterStrideAtCompileTime;
  constexpr Index fixed_inner = Stride::InnerStrideAtCompileTime;
  outer = fixed_outer == dyn ? outer : fixed_outer;
  inner = fixed_inner == dyn ? inner : fixed_inner;
  if constexpr (std::is_constructible_v<Stride, Index, Index>) {
    return Stride(outer, inner);
  } else {
    return Stride(fixed_outer == 0 ? inner : outer);
  }
}

template <class Plain, class Stride, class T>
auto eigen_map(T* first, const Layout& layout) {
  // The layout as a matrix, with Eigen's inner axis last.
  Layout matrix = layout.rank() == 2 ? layout : layout.unsqueeze(Plain::ColsAtCompileTime == 1 ? 1 : 0);
  const Dims shape = matrix.shape;
  check_static_extents("to_eigen", shape, {Index{Plain::RowsAtCompileTime}, Index{Plain::ColsAtCompileTime}});
  const Dims limits = {Index{Plain::MaxRowsAtCompileTime}, Index{Plain::MaxColsAtCompileTime}};
  if ((limits[0] != dyn && shape[0] > limits[0]) || (limits[1] != dyn && shape[1] > limits[1])) {
    fail("to_eigen", "shape ", shape, " exceeds the type's largest, ", limits, " (-1 is any)");
  }
  if (Plain::IsRowMajor == 0) matrix = matrix.permute({1, 0});

  const bool empty = matrix.count() == 0;
  const Index inner = empty || matrix.shape[1] == 1 ? 1 : matrix.strides[1];
  const Index outer = empty || matrix.shape[0] == 1 ? inner * greater(matrix.shape[1], 1) : matrix.strides[0];
  // A Ref would take a stride of 0 to mean contiguous.
  if (inner == 0 || outer == 0) fail("to_eigen", "layout ", layout, " has a stride of 0, which Eigen cannot express");

  using Map = Eigen::Map<std::conditional_t<std::is_const_v<T>, const Plain, Plain>, Eigen::Unaligned, Stride>;
  Map map(first, shape[0], shape[1], eigen_stride<Stride>(outer, inner));
  if (!steps_alike(matrix, {map.outerStride(), map.innerStride()})) {
    fail("to_eigen", "layout ", layout, " does not have the strides ", eigen_layout(map).strides, " of that ",
         Plain::IsRowMajor != 0 ? "row" : "column", "-major map; allow any with Eigen::Stride<Dynamic, Dynamic>");
  }
  return map;
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// A View of a matrix, array, map, block or Ref, with its static extents. What Eigen knows to be a vector has rank 1.
template <class E, class M = std::remove_cvref_t<E>>
  requires requires { M::IsVectorAtCompileTime; }
auto from_eigen(E&& m) {
  if constexpr ((M::Flags & Eigen::DirectAccessBit) == 0) {
    static_assert(detail::never<E>, "weft::from_eigen: this expression has no strided elements; store it in a matrix");
    return Invalid{};
  } else if constexpr (!std::is_lvalue_reference_v<E> && detail::may_own_elements<M>) {
    static_assert(detail::never<E>, "weft::from_eigen: a view of a temporary would dangle; give it a name first");
    return Invalid{};
  } else {
    const Layout layout = detail::eigen_layout(m);
    std::conditional_t<(M::Flags & Eigen::LvalueBit) != 0, E&, const M&> source = m;
    return detail::borrow<detail::eigen_extents<M>>(source.data() + layout.offset, layout.shape, layout.strides);
  }
}

/// A `Map<Plain, Unaligned, Stride>`, of const Plain if X is read-only. Throws if that cannot express X's strides.
template <class Plain, class Stride = Eigen::Stride<0, 0>, Expr X>
auto to_eigen(X&& x) {
  if constexpr (detail::check_lends_to_eigen<X>()) {
    using T = std::conditional_t<detail::Writable<X&>, typename Plain::Scalar, const typename Plain::Scalar>;
    constexpr Dims as_matrix = {Index{Plain::RowsAtCompileTime}, Index{Plain::ColsAtCompileTime}};
    if constexpr (detail::check_viewed_as<T, (rank_v<X> == 2 ? as_matrix : detail::eigen_extents<Plain>), X>()) {
      return detail::eigen_map<Plain, Stride>(x.data(), x.layout());
    } else {
      return Invalid{};
    }
  } else {
    return Invalid{};
  }
}

/// A map of a row-major matrix, or of a column vector for rank 1. Only that of a slice, View or Constant has strides.
template <int = 0, Expr X>  // the int keeps `to_eigen<Plain>` from naming this overload
auto to_eigen(X&& x) {
  if constexpr (detail::check_lends_to_eigen<X>()) {
    constexpr int step = detail::IsStrided<X> ? Eigen::Dynamic : 0;
    return weft::to_eigen<typename decltype(detail::eigen_type_for<X>())::type, Eigen::Stride<step, step>>(x);
  } else {
    return Invalid{};
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

#pragma pop_macro("max")
#pragma pop_macro("min")
