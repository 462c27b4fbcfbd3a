#pragma once

#include <concepts>
#include <cstddef>
#include <limits>
#include <string_view>

#include "weft/expr/elementwise.hpp"
#include "weft/simd/math/parts.hpp"

namespace weft::detail::inline WEFT_ISA {

/// From int64 to int32 or from double to float, at the edges of a narrowed graph. It throws where `cast` would wrap or
/// overflow.
template <class To>
struct CheckedCast : Elementwise {
  static constexpr std::string_view name = "checked_cast";
  static constexpr int cost = 4;
  static constexpr bool takes_count = true;
  static constexpr DType result(DType /*input*/) { return dtype_v<To>; }

  template <class P, class From = typename P::Value>
  WEFT_INLINE auto operator()(Index count, P x) const {
    const auto narrow = simd::convert<To, From>(x);
    const P back = simd::convert<From, To>(narrow);
    const P largest = simd::like<P>((std::numeric_limits<From>::max)());
    const auto lost = std::integral<To> ? back != x : (simd::abs(back) > largest) & (simd::abs(x) <= largest);
    if (simd::any_true(lost)) {
      for (Index lane = 0; lane < count; ++lane) {
        if (lost.raw[lane] != 0) fail(name, "the value ", From{x.raw[lane]}, " does not fit ", dtype_v<To>);
      }
    }
    return narrow;
  }
  void fields(auto& field) { field.fixed("to", dtype_v<To>); }
};

}  // namespace weft::detail::inline WEFT_ISA
