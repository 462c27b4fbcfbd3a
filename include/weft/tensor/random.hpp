#pragma once

#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>

#include "weft/core/parallel.hpp"
#include "weft/tensor/create.hpp"

namespace weft {
namespace detail {

inline constinit std::atomic<std::uint64_t> unseeded_draws = 0;

inline namespace WEFT_ISA {

/// SplitMix64's output number `counter`. Unlike <random>'s generators it can start anywhere, so threads can share a
/// draw.
constexpr std::uint64_t random_bits(std::uint64_t seed, std::uint64_t counter) {
  std::uint64_t bits = seed + (counter + 1) * 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

inline std::uint64_t next_seed() { return ~unseeded_draws.fetch_add(1); }

}  // namespace WEFT_ISA
}  // namespace detail

inline namespace WEFT_ISA {

/// Standard normal values. Without a seed, each call gives new ones, in a sequence that is the same in every run.
template <class T = float, std::size_t Rank = 0>
Tensor<T, Rank> randn(const Shape<Rank>& shape, std::uint64_t seed = detail::next_seed()) {
  static_assert(is_floating(dtype_v<T>),
                "weft::randn: the element type must be floating; draw floats and convert them with weft::cast<T>");
  using Real = TypeOf<computed_in(floating(dtype_v<T>))>;
  auto result = weft::empty<T>(shape);
  T* values = result.data();
  const Index count = result.size();
  const auto uniform = [stream = detail::random_bits(seed, 0)](Index counter) {
    return static_cast<Real>((detail::random_bits(stream, static_cast<std::uint64_t>(counter)) >> 11U) + 1) *
           Real(0x1p-53);
  };
  detail::parallel_for(detail::ceil_div(count, 2), 30 * static_cast<double>(count), [=](Index begin, Index end) {
    for (Index at = 2 * begin; at < 2 * end; at += 2) {  // the Box-Muller transform
      const Real radius = std::sqrt(-2 * std::log(uniform(at)));
      const Real angle = 2 * std::numbers::pi_v<Real> * uniform(at + 1);
      values[at] = static_cast<T>(radius * std::cos(angle));
      if (at + 1 < count) values[at + 1] = static_cast<T>(radius * std::sin(angle));
    }
  });
  return result;
}
template <class T = float, std::size_t Rank>
Tensor<T, Rank> randn(const Extent (&shape)[Rank], std::uint64_t seed = detail::next_seed()) {
  return weft::randn<T>(detail::to_shape(shape), seed);
}

}  // namespace WEFT_ISA
}  // namespace weft
