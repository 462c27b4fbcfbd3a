#pragma once

#include <bit>
#include <cstddef>
#include <utility>

#include "weft/eval/bare_loop.hpp"
#include "weft/eval/terms.hpp"
#include "weft/kernels/source.hpp"
#include "weft/simd/convert.hpp"

namespace weft::detail::inline WEFT_ISA {

/// The fused loop of a formula that stores elements of type T.
template <class T, class Term>
struct FusedLoop {
  using Value = typename Term::Value;
  static constexpr std::size_t n =
      simd::vector_bytes / std::bit_floor(Term::widest_lane | simd::conversion_bytes<T, Value>);
  static constexpr double cycles = (Term::cost + 2.0) / n;

  /// In a formula this light, the loads and the call are a large part of the time, so extra copies of its loop pay.
  static constexpr bool is_light = Term::cost <= 16;

  /// Three vectors hold whole pixels or points of 2, 3 or 4 values, and so one period of what is applied to each.
  static constexpr Index held_cols = is_light && Term::inputs > 1 && Term::inputs <= 3 &&
                                             std::has_single_bit(Term::element_sizes)
                                         ? 3 * n
                                         : 0;

  /// With `Unrolled`, four vectors a turn, for a loop so light that its branch would set the pace.
  template <bool Unrolled = false>
  WEFT_INLINE static void run_row(Term term, const Stream* inputs, Index row, T* out, Index cols) {
    SplatRoom rooms[Term::inputs + 1];
    term.template start<n>(inputs, rooms, row);
    if constexpr (runs_bare<T, Term>) {
      const Index done = BareLoop<T>::run(term, out, cols);
      out += done;
      cols -= done;
    } else if constexpr (Unrolled) {
      // All four are read first, or a load may wait for a store that merely shares its place in a page.
      for (; cols >= Index{4 * n}; cols -= Index{4 * n}, out += 4 * n) {
        const auto next = [&]() WEFT_INLINE_LAMBDA {
          return simd::to_stored<T>(simd::convert<T, Value>(term.template next<n>(simd::Whole{})));
        };
        decltype(next()) values[] = {next(), next(), next(), next()};
        WEFT_UNROLL
        for (std::size_t turn = 0; turn < 4; ++turn)
          simd::store(reinterpret_cast<simd::Stored<T>*>(out) + turn * n, values[turn]);
      }
    }
    for (; cols >= Index{n}; cols -= Index{n}, out += n) {
      simd::store_elements(out, simd::convert<T, Value>(term.template next<n>(simd::Whole{})));
    }
    if (cols > 0) simd::store_elements(out, simd::convert<T, Value>(term.template next<n>(cols)), cols);
  }

  /// False unless the first input and the output are dense and each other repeats one row.
  WEFT_INLINE static bool run_holding(const Term& term, const Stream* inputs, std::byte* out, Index out_row_bytes,
                                      Index rows) {
    using Lane = simd::UnsignedOfSize<Term::element_sizes>;
    constexpr Index row_bytes = held_cols * sizeof(Lane);
    if (inputs[0].row_bytes != row_bytes || out_row_bytes != held_cols * sizeof(T)) return false;
    simd::Pack<Lane, n> held[3][Term::inputs];
    WEFT_UNROLL
    for (std::size_t input = 0; input < Term::inputs; ++input) {
      if (inputs[input].repeated || (input > 0 && inputs[input].row_bytes != 0)) return false;
      WEFT_UNROLL
      for (std::size_t part = 0; part < 3; ++part) {
        held[part][input] = simd::load<Lane, n>(reinterpret_cast<const Lane*>(inputs[input].data) + part * n);
      }
    }
    const std::byte* first = inputs[0].data;
    for (Index row = 0; row < rows; ++row) {
      WEFT_UNROLL
      for (std::size_t part = 0; part < 3; ++part) {
        Stream streams[Term::inputs] = {{first + part * n * sizeof(Lane), row_bytes, false}};
        WEFT_UNROLL
        for (std::size_t input = 1; input < Term::inputs; ++input)
          streams[input].data = reinterpret_cast<const std::byte*>(&held[part][input]);
        run_row(term, streams, row, reinterpret_cast<T*>(out) + row * held_cols + part * n, n);
      }
    }
    return true;
  }

  [[gnu::flatten]] WEFT_NOINLINE WEFT_ALWAYS_OPTIMISED static void run_seamless(Term term, const Stream* inputs,
                                                                                std::byte* out, Index out_row_bytes,
                                                                                Index rows, Index cols) {
    for (Index row = 0; row < rows; ++row)
      run_row(term, inputs, row, reinterpret_cast<T*>(out + row * out_row_bytes), cols);
  }

  WEFT_NOINLINE WEFT_ALWAYS_OPTIMISED static void run(const void* state, const Stream* inputs, std::byte* out,
                                                      Index out_row_bytes, Index rows, Index cols) {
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
    if constexpr (held_cols > 0) {
      if (cols == held_cols && run_holding(term, inputs, out, out_row_bytes, rows)) return;
    }
    if constexpr (is_light && Term::inputs > 1 && optimises_loops) {
      if (run_if(false) || run_if(true)) return;
    }
    if constexpr (has_seam<Term>) {
      run_seamless(term, inputs, out, out_row_bytes, rows, cols);
    } else {
      run_rows(inputs);
    }
  }

  /// Like `run`, with no extra copies of the loop.
  WEFT_ALWAYS_OPTIMISED static void run_plainly(const void* state, const Stream* inputs, std::byte* out,
                                                Index out_row_bytes, Index rows, Index cols) {
    run_seamless(*static_cast<const Term*>(state), inputs, out, out_row_bytes, rows, cols);
  }

  template <class Fold>
  WEFT_ALWAYS_OPTIMISED static void fold_each_row(const void* state, const Stream* inputs, std::byte* out,
                                                  Index /*out_row_bytes*/, Index rows, Index cols) {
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
        Index step = lesser(left, 128);
        if constexpr (is_light) {
          const auto next = [&]() WEFT_INLINE_LAMBDA { return term.template next<n>(simd::Whole{}); };
          for (; step >= 4; step -= 4) {
            const decltype(next()) values[] = {next(), next(), next(), next()};
            chain = fold(chain, fold(values[0], values[1]));
            other = fold(other, fold(values[2], values[3]));
          }
        }
        for (; step > 0; --step) {
          chain = std::exchange(other, fold(chain, term.template next<n>(simd::Whole{})));
        }
        total = fold(total, fold(chain, other));
      }
      const Index tail = cols % Index{n};
      if (tail > 0) total = fold(total, simd::keep_first(term.template next<n>(tail), tail, identity));
      reinterpret_cast<T*>(out)[row] = simd::fold_lanes(total, fold);
    }
  }

  template <class Fold>
  WEFT_ALWAYS_OPTIMISED static void fold_each_column(const void* state, const Stream* inputs, std::byte* out,
                                                     Index /*out_row_bytes*/, Index rows, Index cols) {
    Term term = *static_cast<const Term*>(state);
    auto* totals = reinterpret_cast<T*>(out);
    for (Index row = 0; row < rows; ++row) {
      SplatRoom rooms[Term::inputs + 1];
      term.template start<n>(inputs, rooms, row);
      simd::for_each_vector<n>(cols, [&](Index col, auto count) WEFT_INLINE_LAMBDA {
        const auto value = term.template next<n>(count);
        // The states are padded to whole vectors, and a load after a partial store would wait for it.
        simd::store(totals + col, row == 0 ? value : Fold{}(simd::load<T, n>(totals + col), value));
      });
    }
  }
};

/// `term` must outlive the formula.
template <class T, class Term>
WEFT_INLINE Formula formula_of(const Term& term) {
  if constexpr (std::same_as<Term, InputTerm<T>>) {
    return identity_formula<T>;
  } else {
    return {FusedLoop<T, Term>::run, &term, &copiers_for<Term::element_sizes | sizeof(T)>, FusedLoop<T, Term>::cycles,
            FusedLoop<T, Term>::held_cols};
  }
}

}  // namespace weft::detail::inline WEFT_ISA
