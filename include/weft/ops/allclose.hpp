#pragma once

#include <limits>
#include <string_view>

#include "weft/expr/elementwise.hpp"
#include "weft/ops/cast.hpp"
#include "weft/ops/reductions.hpp"

namespace weft {

struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;

  WEFT_TAGGED bool operator==(const CloseOptions&) const = default;
};

namespace detail::inline WEFT_ISA {

/// 1 where two values are not close, else 0. Numbers as wide as the operands fold faster than bools.
struct Apart : Elementwise {
  static constexpr std::string_view name = "allclose";
  static constexpr int cost = 3;
  CloseOptions options;

  static constexpr DType input(DType promoted) {
    return is_floating(promoted) ? computed_in(promoted) : DType::float64;
  }

  template <class P>
  WEFT_INLINE P operator()(P a, P b) const {
    const P largest = simd::like<P>((std::numeric_limits<typename P::Value>::max)());
    const P bound = simd::at_most(simd::like<P>(options.atol) + simd::like<P>(options.rtol) * simd::abs(b), largest);
    const P unequal = simd::select(a == b, P{}, simd::like<P>(1));
    const P apart = simd::select(simd::abs(a - b) <= bound, P{}, unequal);
    return options.equal_nan ? simd::select(simd::is_nan(a) & simd::is_nan(b), P{}, apart) : apart;
  }
  bool operator==(const Apart&) const = default;
};

/// Integers meet a number in double, where promotion would choose float or refuse the number.
template <class Other, class X>
decltype(auto) comparable(const X& x) {
  if constexpr (Number<Other> && !is_floating(promoted_type<X>())) {
    return weft::cast<double>(x);
  } else {
    return x;
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Whether `abs(a - b) <= atol + rtol * abs(b)` everywhere, with broadcasting. An infinity is close only to itself.
template <Operand A, Operand B>
  requires detail::TensorOperands<A, B>
bool allclose(const A& a, const B& b, CloseOptions options = {}) {
  if (!(options.rtol >= 0 && options.atol >= 0)) {
    detail::fail("allclose", "rtol and atol must not be negative, but are ", options.rtol, " and ", options.atol);
  }
  return weft::sum(detail::elementwise(detail::Apart{{}, options}, detail::comparable<B>(a), detail::comparable<A>(b)))
             .item() == 0;
}

}  // namespace WEFT_ISA
}  // namespace weft
