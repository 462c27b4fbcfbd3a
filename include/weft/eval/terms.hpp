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
      const Stored value = simd::load<Stored, 1>(reinterpret_cast<const Stored*>(at)).raw[0];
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

  [[no_unique_address]] Op op;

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
      return Term{{term_of<Operands, E>(operands)}..., e.op};
    });
  } else if constexpr (NodeOf<E, OpKind::view>) {  // it rearranges the inputs below it instead
    return term_of(slot<0>(e.operands));
  } else {
    return InputTerm<value_t<E>>{nullptr, 0};
  }
}

/// The fused loop of a formula that stores elements of type T.
template <class T, class Term>
struct FusedLoop {
  using Value = typename Term::Value;
  static constexpr std::size_t n =
      simd::vector_bytes / std::bit_floor(Term::widest_lane | simd::conversion_bytes<T, Value>);
  static constexpr double cycles = (Term::cost + 2.0) / n;

  /// In a formula this light, the loads and the call are a large part of the time, so extra copies of its loop pay.
  static constexpr bool is_light = Term::cost <= 16;

  WEFT_INLINE static void run_row(Term term, const Stream* inputs, Index row, T* out, Index cols) {
    SplatRoom rooms[Term::inputs + 1];
    term.template start<n>(inputs, rooms, row);
    for (; cols >= Index{n}; cols -= Index{n}, out += n) {
      simd::store_elements(out, simd::convert<T, Value>(term.template next<n>(simd::Whole{})));
    }
    if (cols > 0) simd::store_elements(out, simd::convert<T, Value>(term.template next<n>(cols)), cols);
  }

  WEFT_NOINLINE static void run(const void* state, const Stream* inputs, std::byte* out, Index out_row_bytes,
                                Index rows, Index cols) {
    const Term term = *static_cast<const Term*>(state);  // a local copy stays in registers
    const auto run_rows = [&](const Stream* streams) WEFT_INLINE_LAMBDA {
      for (Index row = 0; row < rows; ++row)
        run_row(term, streams, row, reinterpret_cast<T*>(out + row * out_row_bytes), cols);
    };
    // Knowing which inputs repeat keeps those in registers, and lets the others share one index.
    const auto run_if = [&](bool later_inputs_repeat) WEFT_INLINE_LAMBDA {
      Stream known[Term::inputs + 1];
      bool matches = true;
      WEFT_UNROLL
      for (std::size_t input = 0; input != Term::inputs; ++input) {
        known[input] = {inputs[input].data, inputs[input].row_bytes, later_inputs_repeat && input > 0};
        matches &= inputs[input].repeated == known[input].repeated;
      }
      if (matches) run_rows(known);
      return matches;
    };
    if constexpr (is_light && Term::inputs > 1) {
      if (run_if(false) || run_if(true)) return;
    }
    run_rows(inputs);
  }

  template <class Fold>
  static void fold_each_row(const void* state, const Stream* inputs, std::byte* out, Index /*out_row_bytes*/,
                            Index rows, Index cols) {
    Term term = *static_cast<const Term*>(state);
    const Fold fold;
    const auto identity = simd::splat<T, n>(Fold::template identity<T>);
    for (Index row = 0; row < rows; ++row) {
      SplatRoom rooms[Term::inputs + 1];
      term.template start<n>(inputs, rooms, row);
      auto total = identity;
      // Two chains take turns, and start afresh every 64 terms, which bounds the rounding error.
      for (Index left = cols / Index{n}; left > 0; left -= 128) {
        auto chain = identity;
        auto other = identity;
        for (Index step = lesser(left, 128); step > 0; --step) {
          chain = std::exchange(other, fold(chain, term.template next<n>(simd::Whole{})));
        }
        total = fold(total, fold(chain, other));
      }
      const Index tail = cols % Index{n};
      if (tail > 0) total = fold(total, simd::keep_first(term.template next<n>(tail), tail, identity));
      reinterpret_cast<T*>(out)[row] = simd::fold_lanes(total, fold);
    }
  }
};

/// `term` must outlive the formula.
template <class T, class Term>
WEFT_INLINE Formula formula_of(const Term& term) {
  if constexpr (std::same_as<Term, InputTerm<T>>) {
    return identity_formula<T>;
  } else {
    return {FusedLoop<T, Term>::run, &term, &copiers_for<Term::element_sizes | sizeof(T)>, FusedLoop<T, Term>::cycles};
  }
}

}  // namespace weft::detail::inline WEFT_ISA
