#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/eval/fused_loop.hpp"
#include "weft/eval/late_invariant.hpp"
#include "weft/eval/terms.hpp"

// A loop for the last step of row fusion, which keeps each row's statistics in registers.

namespace weft::detail::inline WEFT_ISA {

/// Bit `i` is set if input `i` of E's formula is made of reductions, and so is likely one value for each row.
template <class E, class Parent = E>
constexpr std::uint64_t inputs_per_row() {
  if constexpr (NodeOf<E, OpKind::elementwise> && !InvariantIn<E, Parent>) {
    return []<class Op, class... Operands>(const Node<Op, Operands...>* /*node*/) {
      std::uint64_t bits = 0;
      std::size_t place = 0;
      ((bits |= inputs_per_row<Operands, E>() << place, place += TermOf<Operands, E>::inputs), ...);
      return bits;
    }(static_cast<const E*>(nullptr));
  } else {
    return IsNode<E> && !NodeOf<E, OpKind::view> && is_reduced_in_place<E> ? 1 : 0;
  }
}

template <class T, class Term, std::uint64_t Repeated>
struct RowLoop {
  using Fused = FusedLoop<T, Term>;

  WEFT_ALWAYS_OPTIMISED static void run(const void* state, const Stream* inputs, std::byte* out, Index out_row_bytes,
                                        Index rows, Index cols) {
    Stream known[Term::inputs + 1];
    bool matches = true;
    WEFT_UNROLL
    for (std::size_t input = 0; input != Term::inputs; ++input) {
      known[input] = {inputs[input].data, inputs[input].row_bytes, ((Repeated >> input) & 1U) != 0};
      matches &= inputs[input].repeated == known[input].repeated;
    }
    if (!matches) return Fused::run(state, inputs, out, out_row_bytes, rows, cols);
    const Term term = *static_cast<const Term*>(state);
    for (Index row = 0; row < rows; ++row) {
      Fused::run_row(term, known, row, reinterpret_cast<T*>(out + row * out_row_bytes), cols);
    }
  }
};

/// Null if E is no formula, if it is light and so has such a loop already, if it is so long that a second loop would
/// cost more to compile than it gains, or if it may run in another form.
template <class T, class E>
constexpr Formula::Run row_loop_of() {
  if constexpr (NodeOf<E, OpKind::elementwise> && !is_reduced_in_place<E> && !HasLateInvariant<E>) {
    if constexpr (!FusedLoop<T, TermOf<E>>::is_light && !has_seam<TermOf<E>> && TermOf<E>::inputs < 16)
      return RowLoop<T, TermOf<E>, inputs_per_row<E>()>::run;
  }
  return nullptr;
}

}  // namespace weft::detail::inline WEFT_ISA
