#pragma once

#include <atomic>
#include <string_view>
#include <utility>
#include <weft/weft.hpp>

namespace expect {

inline std::atomic<long> counted_vectors = 0;

/// The identity, which counts the vectors that pass through it.
struct Counting : weft::detail::Elementwise {
  static constexpr std::string_view name = "counted";
  auto operator()(auto x) const {
    ++counted_vectors;
    return x;
  }
};

template <weft::Expr X>
auto counted(X&& x) {
  return weft::detail::elementwise(Counting{}, std::forward<X>(x));
}

/// How many vectors pass through `counted` when the expression is evaluated.
template <weft::Expr E>
long work_in(const E& e) {
  counted_vectors = 0;
  weft::eval(e);
  return counted_vectors;
}

}  // namespace expect
