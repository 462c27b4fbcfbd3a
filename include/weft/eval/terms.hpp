#pragma once

#include <bit>
#include <cstddef>
#include <utility>

#include "weft/eval/invariant.hpp"
#include "weft/expr/elementwise.hpp"
#include "weft/expr/node.hpp"
#include "weft/kernels/source.hpp"
#include "weft/simd/convert.hpp"

// The elementwise part of a tree, as the fused loop sees it. Terms know no rank, extent or ownership, so a formula is
// compiled once however it is used. Whatever is not elementwise becomes an input, numbered from left to right.

namespace weft::detail::inline WEFT_ISA {

/// Where a repeated input is spread out, so that the loop can load it like any other.
struct alignas(simd::vector_bytes) SplatRoom {
  std::byte bytes[simd::vector_bytes];
};

template <class T>
struct InputTerm {
  using Value = T;
  static constexpr std::size_t inputs = 1;
  static constexpr std::size_t element_sizes = sizeof(T);
  static constexpr std::size_t widest_lane = simd::lane_bytes<T>;
  static constexpr int cost = 2;

  const T* at;
  Index step;

  template <std::size_t N>
  WEFT_INLINE void start(const Stream* stream, SplatRoom* room, Index row) {
    at = reinterpret_cast<const T*>(stream->data + row * stream->row_bytes);
    step = N;
    if (stream->repeated) {
      using Stored = simd::Stored<T>;
      const Stored value = simd::load_one(reinterpret_cast<const Stored*>(at));
      simd::store(reinterpret_cast<Stored*>(room), simd::splat<Stored, N>(value));
      at = reinterpret_cast<const T*>(room);
      step = 0;
    }
  }

  template <std::size_t N, class Count>
  WEFT_INLINE auto next(Count count) {
    const T* from = at;
    if constexpr (std::same_as<Count, simd::Whole>) at += step;
    return simd::load_elements<T, N>(from, count);
  }
};

/// Positions along an axis. They are an input like any other, but a stream without data means counting from 0.
struct CoordinateTerm : InputTerm<Index> {
  Index position;

  template <std::size_t N, class Count>
  WEFT_INLINE simd::Pack<Index, N> next(Count count) {
    if (at != nullptr) return InputTerm::next<N>(count);
    return simd::lane_numbers<Index, N>() + simd::splat<Index, N>(std::exchange(position, position + Index{N}));
  }
};

template <class T>
struct ScalarTerm {
  using Value = T;
  static constexpr std::size_t inputs = 0;
  static constexpr std::size_t element_sizes = 0;
  static constexpr std::size_t widest_lane = simd::lane_bytes<T>;
  static constexpr int cost = 0;

  decltype(Scalar<T>::value) value;

  template <std::size_t N>
  WEFT_INLINE void start(const Stream* /*streams*/, SplatRoom* /*rooms*/, Index /*row*/) {}

  template <std::size_t N, class Count>
  WEFT_INLINE auto next(Count /*count*/) const {
    using Computed = decltype(value);
    return simd::from_stored<Computed>(simd::splat<simd::Stored<Computed>, N>(value));
  }
};

template <class Op, class Positions, class... Terms>
struct OperatorTermOf;

/// Cuts a long formula into parts, which the compiler prepares apart and joins only in the loop.
template <class Term>
struct SeamTerm : Term {
  template <std::size_t N>
  WEFT_INLINE_LATE void start(const Stream* streams, SplatRoom* rooms, Index row) {
    Term::template start<N>(streams, rooms, row);
  }

  template <std::size_t N, class Count>
  WEFT_INLINE_LATE auto next(Count count) {
    return Term::template next<N>(count);
  }
};

template <class Term>
inline constexpr std::size_t operators_above_seams = 0;
template <class Op, class Positions, class... Terms>
inline constexpr std::size_t operators_above_seams<OperatorTermOf<Op, Positions, Terms...>> =
    (1 + ... + operators_above_seams<Terms>);

template <class Term>
inline constexpr bool has_seam = false;
template <class Term>
inline constexpr bool has_seam<SeamTerm<Term>> = true;
template <class Op, class Positions, class... Terms>
inline constexpr bool has_seam<OperatorTermOf<Op, Positions, Terms...>> = (has_seam<Terms> || ...);

template <class Op, std::size_t... Position, class... Terms>
struct OperatorTermOf<Op, std::index_sequence<Position...>, Terms...> : Slot<Position, Terms>... {
  using Operation = Op;
  using Call = Signature<Op, typename Terms::Value...>;
  using Value = typename Call::Result;
  static constexpr std::size_t inputs = (Terms::inputs + ...);
  static constexpr std::size_t element_sizes = (Terms::element_sizes | ...);
  static constexpr std::size_t widest_lane = std::bit_floor((Terms::widest_lane | ... | Call::widest_lane));
  static constexpr int cost = (Terms::cost + ... + Op::cost);

  template <std::size_t Operand>
  static constexpr std::size_t inputs_before = ((Position < Operand ? Terms::inputs : 0) + ...);

  /// Terms are copied for each row, which a user's function with a table in it must not be.
  [[no_unique_address]] std::conditional_t<std::is_trivially_copyable_v<Op> && sizeof(Op) <= 64, Op, const Op&> op;

  template <std::size_t N>
  WEFT_INLINE void start(const Stream* streams, SplatRoom* rooms, Index row) {
    (Slot<Position, Terms>::value.template start<N>(streams + inputs_before<Position>, rooms + inputs_before<Position>,
                                                    row),
     ...);
  }

  template <std::size_t N, class Count>
  WEFT_INLINE auto next(Count count) {
    return Call::apply(op, std::index_sequence<Position...>{}, simd::lanes_in<N>(count),
                       Slot<Position, Terms>::value.template next<N>(count)...);
  }
};

template <class Op, class... Terms>
using OperatorTerm = OperatorTermOf<Op, std::index_sequence_for<Terms...>, Terms...>;

/// `Parent` is the elementwise node whose operand E is, if any.
template <class E, class Parent = E>
WEFT_INLINE auto term_of(const E& e) {
  if constexpr (IsScalar<E>) {
    return ScalarTerm<value_t<E>>{e.value};
  } else if constexpr (NodeOf<E, OpKind::elementwise> && !InvariantIn<E, Parent>) {
    return e.operands.apply([&]<class... Operands>(const Operands&... operands) WEFT_INLINE_LAMBDA {
      using Term = OperatorTerm<typename E::Operation, decltype(term_of<Operands, E>(operands))...>;
      if constexpr (operators_above_seams<Term> <= most_inlined_operators || std::same_as<E, Parent>) {
        return Term{{term_of<Operands, E>(operands)}..., e.op};
      } else {
        return SeamTerm<Term>{{{term_of<Operands, E>(operands)}..., e.op}};
      }
    });
  } else if constexpr (NodeOf<E, OpKind::view>) {  // it rearranges the inputs below it instead
    return term_of(slot<0>(e.operands));
  } else if constexpr (TakesAnyShape<E>) {
    return CoordinateTerm{{nullptr, 0}, 0};
  } else {
    return InputTerm<value_t<E>>{nullptr, 0};
  }
}

template <class E, class Parent = E>
using TermOf = decltype(term_of<E, Parent>(std::declval<const E&>()));

}  // namespace weft::detail::inline WEFT_ISA
