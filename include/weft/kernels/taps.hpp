#pragma once

#include <concepts>
#include <cstddef>

#include "weft/kernels/folds.hpp"
#include "weft/kernels/output.hpp"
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

/// A window of more taps than this is summed pairwise.
inline constexpr Index long_window = 1024;

/// The taps of one output, and what they apply to.
template <class T>
struct TapList {
  const Tap* taps;
  Index count;
  const T* weights;

  /// Whether it is neither empty nor very long.
  bool is_ordinary() const { return count > 0 && count <= long_window; }
};

/// What a vector's lanes run along.
enum class Lanes {
  channels,      ///< so weights are vectors too
  line,          ///< so one weight serves all lanes
  line_by_twos,  ///< the same at stride 2, in a buffer that may be read past the last lane
};

/// Folds `list` into `totals[pixel][vector]`, for pixels `pixel_step` apart. `count` is for the last vector.
template <class Fold, Lanes Along, class T, std::size_t Pixels, std::size_t Vectors, class Count>
WEFT_INLINE void fold_taps(simd::Pack<T> (&totals)[Pixels][Vectors], const T* data, Index origin, Index pixel_step,
                           const TapList<T>& list, Index first_lane, Count count) {
  constexpr Index n = simd::lanes<T>;
  const auto fold_tap = [&](const Tap& tap, bool first) WEFT_INLINE_LAMBDA {
    const T* input = data + (origin + tap.input + (Along == Lanes::line_by_twos ? 2 : 1) * first_lane);
    const T* weights = std::same_as<Fold, WeightedFold>
                           ? list.weights + tap.weight + (Along == Lanes::channels ? first_lane : 0)
                           : nullptr;
    WEFT_UNROLL
    for (Index v = 0; v < Index{Vectors}; ++v) {
      const Index lane = v * n;
      simd::Pack<T> weight{};
      if constexpr (std::same_as<Fold, WeightedFold>) {
        weight = Along == Lanes::channels ? simd::barrier(simd::load(weights + lane)) : simd::splat(*weights);
      }
      WEFT_UNROLL
      for (Index pixel = 0; pixel < Index{Pixels}; ++pixel) {
        simd::Pack<T> x;
        if constexpr (Along == Lanes::line_by_twos) {
          x = simd::shuffle<n, simd::Every<0, 2>>(simd::load(input + 2 * lane), simd::load(input + 2 * lane + n));
        } else {
          const T* from = input + pixel * pixel_step + lane;
          x = v + 1 == Index{Vectors} ? simd::load<T>(from, count) : simd::load(from);
        }
        if constexpr (std::same_as<Fold, WeightedFold>) {
          totals[pixel][v] = first ? weight * x : simd::mul_add(weight, x, totals[pixel][v]);
        } else {
          totals[pixel][v] = first ? x : Fold{}(x, totals[pixel][v]);  // in this order `x` needs no register
        }
      }
    }
  };
  fold_tap(list.taps[0], true);
  WEFT_PRAGMA(GCC unroll 2)
  for (const Tap* tap = list.taps + 1; tap != list.taps + list.count; ++tap) fold_tap(*tap, false);
}

/// One vector of a window that is empty or very long.
template <class Fold, Lanes Along, class T>
WEFT_NOINLINE simd::Pack<T> fold_unusual(const T* data, Index origin, TapList<T> list, Index first_lane, Index count) {
  if (list.count == 0) return simd::splat(Fold::template identity<T>);
  if (list.count > long_window) {
    const TapList<T> front = {list.taps, list.count / 2, list.weights};
    const TapList<T> back = {list.taps + front.count, list.count - front.count, list.weights};
    // Without the barrier clang 19 makes a loop of this, and for the maximum of integers crashes.
    return simd::barrier(Fold{}(fold_unusual<Fold, Along>(data, origin, front, first_lane, count),
                                fold_unusual<Fold, Along>(data, origin, back, first_lane, count)));
  }
  simd::Pack<T> total[1][1];
  fold_taps<Fold, Along>(total, data, origin, 0, list, first_lane, count);
  return total[0][0];
}

/// Folds `list` for `length` lanes of each pixel, and calls `store(first_lane, totals, count)` for each block.
/// With several pixels, the list must be ordinary.
template <class Fold, Lanes Along, std::size_t Pixels = 1, class T, class Store>
WEFT_INLINE void fold_lanes_of(const T* data, Index origin, Index pixel_step, TapList<T> list, Index length,
                               Store store) {
  constexpr Index n = simd::lanes<T>;
  if (Pixels == 1 && !list.is_ordinary()) {
    for (Index at = 0; at < length; at += n) {
      simd::Pack<T> total[1][1] = {{fold_unusual<Fold, Along>(data, origin, list, at, lesser(n, length - at))}};
      store(at, total, lesser(n, length - at));
    }
    return;
  }
  // Four vectors at once hide the latency of each, and share the walk over the taps.
  const auto fold = [&]<std::size_t Vectors>(Index at, auto count) WEFT_INLINE_LAMBDA {
    simd::Pack<T> totals[Pixels][Vectors];
    fold_taps<Fold, Along>(totals, data, origin, pixel_step, list, at, count);
    store(at, totals, count);
  };
  Index at = 0;
  for (; at + 4 * n <= length; at += 4 * n) fold.template operator()<4>(at, simd::Whole{});
  if constexpr (Pixels == 1) {
    if (length - at > 3 * n) return fold.template operator()<4>(at, length - at - 3 * n);
    if (length - at > 2 * n) return fold.template operator()<3>(at, length - at - 2 * n);
    if (length - at > n) return fold.template operator()<2>(at, length - at - n);
  }
  for (; at < length; at += n) fold.template operator()<1>(at, lesser(n, length - at));
}

/// Replaces each pack of a block by `change(pack, lane)`, where `lane` is its first.
template <class T, std::size_t Pixels, std::size_t Vectors, class Change>
WEFT_INLINE void change_block(simd::Pack<T> (&block)[Pixels][Vectors], Change change) {
  WEFT_UNROLL
  for (std::size_t at = 0; at < Pixels * Vectors; ++at) {
    auto& pack = block[at / Vectors][at % Vectors];
    pack = change(pack, static_cast<Index>(at % Vectors) * simd::lanes<T>);
  }
}

/// How many taps an average counts along one axis.
constexpr Index counted_taps(const WindowAxis& axis, Index out, bool with_padding) {
  if (with_padding) return axis.first_tap_from(out, axis.input + axis.after);
  return axis.end_of_real_taps(out) - axis.first_real_tap(out);
}

/// Whether vectors should run along the last spatial axis rather than along the `channels` results of each pixel.
template <class T>
bool prefers_planes(const Array& input, const Array& out, const Window& window, Index channels,
                    Index least_line = simd::lanes<T>) {
  constexpr Index n = simd::lanes<T>;
  const std::size_t last = window.channels_last ? window.rank : window.rank + 1;
  if (!window.padding_is_affordable()) return false;
  if (2 * channels <= n && window.last().output > 2 * channels) return true;
  return input.strides()[last] == 1 && out.strides()[last] == 1 && window.last().output >= least_line;
}

/// A target whose columns are the last axis in `order`.
template <class T>
Output<T> output_in_order(Scratch& scratch, const Target& target, const Dims& order, const T* bias = nullptr) {
  return {scratch, target, order.part(0, order.size() - 1), static_cast<std::size_t>(order.back()), bias};
}

}  // namespace weft::detail::inline WEFT_ISA
