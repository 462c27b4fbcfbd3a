#pragma once

#include <concepts>
#include <cstddef>
#include <limits>
#include <optional>

#include "weft/eval/terms.hpp"
#include "weft/kernels/precompiled.hpp"
#include "weft/kernels/target.hpp"
#include "weft/ops/activations.hpp"
#include "weft/ops/arithmetic.hpp"
#include "weft/ops/bounds.hpp"

// Recognises the formulas that kernels apply in registers: bias, residual, and relu or a clamp. They give the same bits
// as the fused loop, because the additions keep their order.

namespace weft::detail::inline WEFT_ISA {

/// A formula that adds up to three inputs one after another, and may then clamp.
struct SumOfInputs {
  bool matches = true;
  std::size_t inputs[3] = {};
  std::size_t count = 0;
  SimpleEpilogue bounds;

  /// The epilogue, if `result` is one of the two inputs that are added first.
  std::optional<SimpleEpilogue> around(std::size_t result) const {
    if (!matches || (count == 3 && inputs[2] == result)) return std::nullopt;
    SimpleEpilogue epilogue = bounds;
    for (std::size_t place = 0; place < count; ++place) {
      if (inputs[place] != result) epilogue.addends[epilogue.addend_count++] = inputs[place];
    }
    return epilogue;
  }
};

template <class T, class Term>
SumOfInputs match_sum(const Term& /*term*/) {
  return {std::same_as<Term, InputTerm<T>>, {0}, 1, {}};
}

template <class T, class A, class B>
SumOfInputs match_sum(const OperatorTermOf<Add, std::index_sequence<0, 1>, A, B>& /*term*/) {
  using Input = InputTerm<T>;
  using Pair = OperatorTerm<Add, Input, Input>;
  constexpr bool pair_first = std::same_as<A, Pair> && std::same_as<B, Input>;
  if constexpr (std::same_as<A, Input> && std::same_as<B, Pair>) return {true, {1, 2, 0}, 3, {}};
  return {pair_first || (std::same_as<A, Input> && std::same_as<B, Input>), {0, 1, 2}, pair_first ? 3U : 2U, {}};
}

template <class Term, class Op, class T, std::size_t... Bounds>
concept BoundedBy = std::same_as<typename Term::Operation, Op> && requires(const Term& term) {
  requires(std::same_as<decltype(slot<Bounds>(term)), const ScalarTerm<T>&> && ...);
};

template <class T, class Term>
SumOfInputs match_simple_epilogue(const Term& term) {
  const auto bounded = [](const auto& sum, double low, double high) {
    SumOfInputs match = match_sum<T>(sum);
    match.matches &= std::floating_point<T> && low <= high;  // false for a NaN bound
    match.bounds = {{}, 0, true, low, high};
    return match;
  };
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if constexpr (BoundedBy<Term, Relu, T>) {
    return bounded(slot<0>(term), 0, infinity);
  } else if constexpr (BoundedBy<Term, Maximum, T, 1>) {
    return bounded(slot<0>(term), static_cast<double>(slot<1>(term).value), infinity);
  } else if constexpr (BoundedBy<Term, Minimum, T, 1>) {
    return bounded(slot<0>(term), -infinity, static_cast<double>(slot<1>(term).value));
  } else if constexpr (BoundedBy<Term, Clamp, T, 1, 2>) {
    return bounded(slot<0>(term), static_cast<double>(slot<1>(term).value), static_cast<double>(slot<2>(term).value));
  } else if constexpr (Precompiled<T> && (BoundedBy<Term, Gelu, T> || BoundedBy<Term, Silu, T>)) {
    // This file may be compiled for far narrower vectors than the library's copy.
    SumOfInputs match = match_sum<T>(slot<0>(term));
    match.bounds.activation = BoundedBy<Term, Gelu, T> ? precompiled<T>().gelu : precompiled<T>().silu;
    match.bounds.activation_state = &term.op;
    return match;
  } else {
    return match_sum<T>(term);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
