#pragma once

#include <concepts>
#include <cstddef>
#include <utility>

#include "weft/eval/terms.hpp"

// clang cannot optimise one function of a debug build, and there each pack that is passed or returned is copied through
// memory. Plain arithmetic on one floating type needs none of what packs add, so it runs on the vectors inside them.

namespace weft::detail::inline WEFT_ISA {

template <class T, class Term>
inline constexpr bool is_bare_term = std::same_as<Term, InputTerm<T>> || std::same_as<Term, ScalarTerm<T>>;
template <class T, class Op, class Positions, class... Terms>
inline constexpr bool is_bare_term<T, OperatorTermOf<Op, Positions, Terms...>> = Op::is_bare &&
                                                                                 (is_bare_term<T, Terms> && ...);

/// Whether the formula's whole vectors take `BareLoop`. Where an optimiser runs, it would fuse products with sums.
template <class T, class Term>
inline constexpr bool runs_bare = !optimises_loops && std::floating_point<T> && is_bare_term<T, Term>;

template <class T>
struct BareLoop {
  using Vector = typename simd::Pack<T>::Raw;
  struct [[gnu::packed, gnu::may_alias]] Unaligned {
    Vector lanes;
  };

  /// Writes the whole vectors of a row whose term has been started, and returns how many elements that is.
  template <class Term>
  WEFT_INLINE static Index run(Term& term, T* out, Index cols) {
    const Index whole = cols - cols % simd::lanes<T>;
    for (const T* end = out + whole; out != end; out += simd::lanes<T>) {
      reinterpret_cast<Unaligned*>(out)->lanes = next(term);
    }
    return whole;
  }

 private:
  WEFT_INLINE static Vector next(InputTerm<T>& term) {
    const T* from = term.at;
    term.at += term.step;
    return reinterpret_cast<const Unaligned*>(from)->lanes;
  }

  WEFT_INLINE static Vector next(const ScalarTerm<T>& term) { return term.value - Vector{}; }

  template <class Op, std::size_t... Position, class... Terms>
  WEFT_INLINE static Vector next(OperatorTermOf<Op, std::index_sequence<Position...>, Terms...>& term) {
    return term.op(next(static_cast<Slot<Position, Terms>&>(term).value)...);
  }
};

}  // namespace weft::detail::inline WEFT_ISA
