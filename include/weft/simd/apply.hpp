#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include "weft/simd/convert.hpp"

// Calls a user's function on packs.

namespace weft::simd::inline WEFT_ISA {

/// Asking is only safe with batches that exist, and of one type, since all must have the same number of lanes.
template <class Function, class Result, class... Arguments>
concept TakesBatches = has_vector_registers && std::same_as<Stored<Result>, Result> &&
                       (std::same_as<Arguments, Result>&&...) &&
                       std::is_invocable_r_v<Batch<Result>, const Function&, Batch<Arguments>...>;

/// The lanes past `count` repeat the first, so the function meets no value that the user did not give.
template <class Function, class T, std::size_t N, std::same_as<Pack<T, N>>... More>
WEFT_INLINE Pack<T, N> apply_to_batches(const Function& function, Index count, Pack<T, N> first, More... more) {
  const auto filled = [count](Pack<T, N> x) WEFT_INLINE_LAMBDA {
    const Pack<T> whole = resize<lanes<T>>(x);
    return count == lanes<T> ? whole : keep_first(whole, count, splat<T>(x.raw[0]));
  };
  const auto call = [&](auto... batches) WEFT_INLINE_LAMBDA -> Batch<T> { return function(batches...); };
  return resize<N>(via_xsimd(call, filled(first), filled(more)...));
}

template <class T, std::size_t N>
struct Spilled {
  T values[N];

  template <class Lanes>
  WEFT_INLINE explicit Spilled(Lanes lanes) {
    store_elements(values, lanes);
  }
};

/// Calls the function once for each of the first `count` lanes, in order.
template <class Result, std::size_t N, class Function, class... Arguments>
WEFT_INLINE auto apply_to_elements(const Function& function, Index count, const Spilled<Arguments, N>&... arguments) {
  Result results[N] = {};
  for (Index lane = 0; lane < count; ++lane) results[lane] = static_cast<Result>(function(arguments.values[lane]...));
  return load_elements<Result, N>(results);
}

}  // namespace weft::simd::inline WEFT_ISA
