#pragma once

#include <concepts>
#include <cstddef>

#include "weft/kernels/folds.hpp"
#include "weft/kernels/window.hpp"
#include "weft/simd/memory.hpp"

// What pooling and convolutions without a deep product share: a block of outputs folded over a list of taps.

namespace weft::detail::inline WEFT_ISA {

struct Tap {
  Index input;   ///< offset from the output's origin
  Index weight;  ///< offset among the weights
};

/// The fold of a convolution: a sum of weighted taps.
struct WeightedFold : SumFold {};

/// The fold of average pooling: a sum that is divided in the end.
struct AverageFold : SumFold {};

/// The taps of one output, and what they apply to.
template <class T>
struct TapList {
  const Tap* taps;
  Index count;
  const T* weights;
};

/// Folds `list` into `totals[pixel][vector]`, whose origins are `pixel_step` and one vector apart. With `SharedWeights`
/// each weight serves all lanes; otherwise weights are vectors that lie like the input's.
template <class Fold, bool SharedWeights, class T, std::size_t Pixels, std::size_t Vectors, class Count>
WEFT_INLINE void fold_taps(simd::Pack<T> (&totals)[Pixels][Vectors], const T* data, Index origin, Index pixel_step,
                           const TapList<T>& list, Count count) {
  constexpr Index n = simd::lanes<T>;
  WEFT_UNROLL
  for (std::size_t at = 0; at < Pixels * Vectors; ++at) {
    totals[at / Vectors][at % Vectors] = simd::splat(Fold::template identity<T>);
  }
  for (const Tap* tap = list.taps; tap != list.taps + list.count; ++tap) {
    const T* input = data + (origin + tap->input);
    WEFT_UNROLL
    for (Index v = 0; v < Index{Vectors}; ++v) {
      simd::Pack<T> weight{};
      if constexpr (std::same_as<Fold, WeightedFold>) {
        weight =
            SharedWeights ? simd::splat(list.weights[tap->weight]) : simd::load(list.weights + tap->weight + v * n);
      }
      WEFT_UNROLL
      for (Index pixel = 0; pixel < Index{Pixels}; ++pixel) {
        const auto x = simd::load<T>(input + pixel * pixel_step + v * n, count);
        if constexpr (std::same_as<Fold, WeightedFold>) {
          totals[pixel][v] = simd::mul_add(weight, x, totals[pixel][v]);
        } else {
          totals[pixel][v] = Fold{}(totals[pixel][v], x);
        }
      }
    }
  }
}

/// A window of more taps than this is summed pairwise, one vector at a time.
inline constexpr Index long_window = 1024;

template <class Fold, bool SharedWeights, class T>
WEFT_NOINLINE simd::Pack<T> fold_vector(const T* data, Index origin, TapList<T> list, Index count) {
  if (list.count > long_window) {
    const Index half = list.count / 2;
    return Fold{}(
        fold_vector<Fold, SharedWeights, T>(data, origin, {list.taps, half, list.weights}, count),
        fold_vector<Fold, SharedWeights, T>(data, origin, {list.taps + half, list.count - half, list.weights}, count));
  }
  simd::Pack<T> total[1][1];
  fold_taps<Fold, SharedWeights>(total, data, origin, 0, list, count);
  return total[0][0];
}

/// How many taps an average counts along one axis.
constexpr Index counted_taps(const WindowAxis& axis, Index out, bool with_padding) {
  if (with_padding) return axis.first_tap_from(out, axis.input + axis.after);
  return axis.end_of_real_taps(out) - axis.first_real_tap(out);
}

/// The product of `counted_taps` over all axes but the last.
constexpr Index counted_outer_taps(const Window& window, const Index* outs, bool with_padding) {
  Index count = 1;
  for (std::size_t axis = 0; axis + 1 < window.rank; ++axis)
    count *= counted_taps(window.axes[axis], outs[axis], with_padding);
  return count;
}

}  // namespace weft::detail::inline WEFT_ISA
