#pragma once

#include <bit>
#include <cstddef>
#include <utility>

#include "weft/eval/lower.hpp"
#include "weft/eval/terms.hpp"
#include "weft/expr/node.hpp"
#include "weft/kernels/window.hpp"
#include "weft/simd/pick.hpp"

// Trees in which every shape is small and static become straight-line code. Nodes hold copies of small tensors, so
// there is no aliasing to check, and the compiler keeps the intermediate arrays in registers.

namespace weft::detail::inline WEFT_ISA {

template <class E>
inline constexpr bool has_small_shape = is_small(extents_v<E>, sizeof(value_t<E>)) && extents_v<E>.product() > 0;

template <class E>
inline constexpr bool is_small_tree = IsScalar<E> || (SmallTensor<E> && has_small_shape<E>);

template <class Op, class... Operands>
constexpr bool runs_small() {
  using E = Node<Op, Operands...>;
  if constexpr (!has_small_shape<E> || !(is_small_tree<Operands> && ...)) {
    return false;
  } else {
    return Op::kind == OpKind::elementwise || is_permutation<E> ||
           requires(value_t<E> * out, const value_t<Operands>*... operands) {
      Op::template run_small<Operands::extents...>(out, operands...);
    };
  }
}

template <class Op, class... Operands>
inline constexpr bool is_small_tree<Node<Op, Operands...>> = runs_small<Op, Operands...>();

/// For the elements of a dense array of shape `Sizes` from `First` on, their offsets under `Strides`.
template <Dims Sizes, Dims Strides, std::size_t First>
struct StridedOffsets {
  static constexpr std::size_t of(std::size_t lane) {
    const Dims position = position_at(Sizes, static_cast<Index>(First + lane));
    Index offset = 0;
    for (std::size_t axis = 0; axis < Sizes.size(); ++axis) offset += position[axis] * Strides[axis];
    return static_cast<std::size_t>(offset);
  }
};

constexpr Dims broadcast_strides(const Dims& from, const Dims& to) {
  Dims strides = to;
  for (std::size_t axis = 0; axis < to.size(); ++axis) {
    strides[axis] = Layout::unchecked(from, row_major_strides(from)).broadcast_stride(axis, to.size());
  }
  return strides;
}

/// N elements of X from `First` on, when X is read at `Strides` over the shape `Sizes`.
template <Dims Sizes, std::size_t First, std::size_t N, class X, Dims Strides = broadcast_strides(extents_v<X>, Sizes)>
WEFT_INLINE auto small_lanes(const X& x) {
  using T = value_t<X>;
  if constexpr (IsScalar<X>) {
    return ScalarTerm<T>{x.value}.template next<N>(simd::Whole{});
  } else {
    const auto* stored = reinterpret_cast<const simd::Stored<T>*>(x.data());
    return simd::from_stored<T>(simd::pick<N, StridedOffsets<Sizes, Strides, First>, extents_v<X>.product()>(stored));
  }
}

/// Stores `lanes.operator()<First, N>()`, of type From, over the `Count` elements of `out`.
template <std::size_t Count, class From, std::size_t WidestLane = 1, class T, class Lanes>
WEFT_INLINE void store_small(T* out, const Lanes& lanes) {
  constexpr std::size_t widest = simd::vector_bytes / std::bit_floor(WidestLane | simd::conversion_bytes<T, From>);
  simd::for_each_piece<Count, widest>([&]<std::size_t First, std::size_t N>() WEFT_INLINE_LAMBDA {
    simd::store_elements(out + First, simd::convert<T, From>(lanes.template operator()<First, N>()));
  });
}

template <class E, class... Values>
WEFT_INLINE void run_small(const E& e, value_t<E>* out, const Values&... values) {
  using Op = typename E::Operation;
  if constexpr (Op::kind == OpKind::elementwise) {
    using Call = Signature<Op, value_t<Values>...>;
    store_small<E::extents.product(), value_t<E>, Call::widest_lane>(
        out, [&]<std::size_t First, std::size_t N>() WEFT_INLINE_LAMBDA {
          return Call::apply(e.op, std::index_sequence_for<Values...>{}, N,
                             small_lanes<E::extents, First, N>(values)...);
        });
  } else if constexpr (Op::kind == OpKind::view) {
    store_small<E::extents.product(), value_t<E>>(out, [&]<std::size_t First, std::size_t N>() WEFT_INLINE_LAMBDA {
      return small_lanes<E::extents, First, N, Values..., Op::extents(row_major_strides(Values::extents))...>(
          values...);
    });
  } else {
    Op::template run_small<Values::extents...>(out, values.data()...);
  }
}

template <class E>
WEFT_INLINE decltype(auto) small_value(const E& e) {
  if constexpr (IsNode<E>) {
    TensorOf<E> result(Uninitialized{}, E::extents.template fixed<rank_v<E>>());
    e.operands.apply([&](const auto&... operands)
                         WEFT_INLINE_LAMBDA { run_small(e, result.data(), small_value(operands)...); });
    return result;
  } else {
    return e;
  }
}

/// Writes E, which broadcasts, to a small tensor.
template <class Destination, class E>
WEFT_INLINE void assign_small(Destination& destination, const E& e) {
  const auto& value = small_value(e);
  store_small<Destination::extents.product(), value_t<E>>(
      destination.data(), [&]<std::size_t First, std::size_t N>()
                              WEFT_INLINE_LAMBDA { return small_lanes<Destination::extents, First, N>(value); });
}

}  // namespace weft::detail::inline WEFT_ISA
