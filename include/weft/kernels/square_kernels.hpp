#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "weft/kernels/taps.hpp"
#include "weft/simd/memory.hpp"

// Depthwise convolution and pooling with a square window whose size and stride are known at compile time. Neighbouring
// outputs then share each load of the input.

namespace weft::detail::inline WEFT_ISA {

/// A few lines of a result, or part of them.
template <class T>
struct SquareJob {
  const T* image;
  Index line_step, pixel_step;
  Index height, width;  ///< of the input
  Index top, left;      ///< of the first window, which may lie in the padding
  Index lines, length;  ///< of the result
  Index channels;       ///< the last vector may overlap the one before
  const T* weights;
  Index weight_step;  ///< between taps
  const T* padding;   ///< a line of it, as long as `tile_columns` pixels

  /// The results get `bias`, if any, and are clamped.
  T* out;
  Index out_line_step, out_pixel_step;
  const T* bias;
  T low, high;

  /// Points at pixel `x` of the input lines, and sets the steps to the next pixel, which are 0 in the padding.
  template <std::size_t Rows>
  WEFT_INLINE void point_at_lines(const T* (&inputs)[Rows], Index (&steps)[Rows], Index x) const {
    WEFT_UNROLL
    for (Index row = 0; row < Index{Rows}; ++row) {
      const bool is_real = static_cast<std::size_t>(top + row) < static_cast<std::size_t>(height);
      inputs[row] = is_real ? image + (top + row) * line_step + x * pixel_step : padding;
      steps[row] = is_real ? pixel_step : 0;
    }
  }

  /// A line past the last has the place of that one, so it must be stored first.
  WEFT_INLINE T* line_of_result(Index line) const { return out + lesser(line, lines - 1) * out_line_step; }
};

/// Eight sums cover the latency of two multiply-adds a cycle.
inline constexpr Index tile_lines = 4;
/// The most input pixels that two neighbouring windows of three taps span.
inline constexpr Index tile_columns = 5;

/// For a 3×3 window, where memory sets the pace. It finishes a tile of two pixels by `tile_lines` for all channels
/// before it starts the next, so that each line is read and written in order. A quick maximum starts over if it meets
/// a NaN.
template <class T, class Fold, Index Stride>
void fold_in_tiles(const SquareJob<T>& job) {
  using P = simd::Pack<T>;
  constexpr Index n = simd::lanes<T>, taps = 3, rows = (tile_lines - 1) * Stride + taps;
  constexpr bool weighted = std::same_as<Fold, WeightedFold>;
  constexpr bool quick = std::same_as<Fold, QuickMaxFold>;
  P checksum{};
  const bool clamped = -std::numeric_limits<T>::infinity() < job.low || std::numeric_limits<T>::infinity() > job.high;
  const T* inputs[rows];
  Index steps[rows];
  T* outs[tile_lines];
  for (Index line = 0; line < tile_lines; ++line) outs[line] = job.line_of_result(line);
  job.point_at_lines(inputs, steps, 0);
  for (Index pixel = 0, start = 0; pixel < job.length; pixel += 2) {
    const Index left = job.left + pixel * Stride;
    const Index first_real = greater(0, -left), end_of_real = job.width - left;
    const Index moved = lesser(greater(left, 0), job.width - 1) - start;
    WEFT_UNROLL
    for (Index row = 0; row < rows; ++row) inputs[row] += moved * steps[row];
    start += moved;
    const Index first_out = pixel * job.out_pixel_step;
    const Index second_out = first_out + (pixel + 1 < job.length ? job.out_pixel_step : 0);
    for (Index next = 0; next < job.channels; next += n) {
      // Otherwise g++ parks addresses in vector registers, from where they reach the loads and stores late.
      asm volatile("" : : "r"(inputs), "r"(outs) : "memory");
      const Index channel = lesser(next, job.channels - n);
      P totals[2][tile_lines], weights[taps][taps];
      WEFT_UNROLL
      for (Index at = 0; at < 2 * tile_lines; ++at) totals[at % 2][at / 2] = simd::splat(Fold::template identity<T>);
      Index offset = channel;
      WEFT_UNROLL
      for (Index x = 0; x < taps + Stride; ++x) {
        if (weighted && x < taps) {
          WEFT_UNROLL
          for (Index y = 0; y < taps; ++y) {
            weights[x][y] = simd::barrier(simd::load(job.weights + (y * taps + x) * job.weight_step + channel));
          }
        }
        if (x < first_real || x >= end_of_real) [[unlikely]]
          continue;
        P column[rows];
        WEFT_UNROLL
        for (Index row = 0; row < rows; ++row) column[row] = simd::barrier(simd::load(inputs[row] + offset));
        offset += job.pixel_step;
        if constexpr (quick) {
          P sum = column[0];
          WEFT_UNROLL
          for (Index row = 1; row < rows; ++row) sum = sum + column[row];
          checksum = checksum + sum;
        }
        WEFT_UNROLL
        for (Index at = 0; at < 2 * tile_lines; ++at) {
          const Index line = at / 2, tap = x - at % 2 * Stride;
          if (tap < 0 || tap >= taps) continue;
          P& total = totals[at % 2][line];
          const P* window = column + line * Stride;
          if constexpr (weighted) {
            WEFT_UNROLL
            for (Index y = 0; y < taps; ++y) total = simd::mul_add(weights[tap][y], window[y], total);
          } else {
            const P folded = Fold{}(Fold{}(window[0], window[2]), window[1]);
            total = tap == 0 ? folded : Fold{}(total, folded);
          }
        }
      }
      if (weighted || job.bias != nullptr || clamped) {
        const P bias = job.bias != nullptr ? simd::load(job.bias + channel) : -P{};
        change_block(totals, [&](P total, Index /*lane*/) WEFT_INLINE_LAMBDA {
          return simd::at_most(simd::at_least(total + bias, simd::splat(job.low)), simd::splat(job.high));
        });
      }
      WEFT_UNROLL
      for (Index at = 2 * tile_lines - 1; at >= 0; --at) {
        simd::store(outs[at / 2] + (at % 2 == 0 ? first_out : second_out) + channel, totals[at % 2][at / 2]);
      }
    }
  }
  if constexpr (quick) {
    if (may_have_met_nan(checksum)) fold_in_tiles<T, MaxFold, Stride>(job);
  }
}

enum class Channels : std::uint8_t {
  many,    ///< at least a vector
  few,     ///< less than one. The masks would keep the processor from fetching ahead for the others.
  shared,  ///< many, and one vector of weights and bias serves them all
};

/// For where arithmetic sets the pace. One vector of channels rolls along the lines, and each column of
/// the input goes into every output that it reaches.
template <class T, Index Taps, Index Stride, Index Lines, Channels Kind>
void convolve_rolling(const SquareJob<T>& job) {
  using P = simd::Pack<T>;
  constexpr Index n = simd::lanes<T>, rows = (Lines - 1) * Stride + Taps;
  constexpr Index open = ceil_div(Taps, Stride);  // outputs of one line that a column reaches
  const P low = simd::splat(job.low), high = simd::splat(job.high);
  const Index width = job.width, length = job.length, out_step = job.out_pixel_step;
  constexpr bool shared = Kind == Channels::shared;
  std::conditional_t<Kind == Channels::few, Index, simd::Whole> lanes{};
  if constexpr (Kind == Channels::few) lanes = job.channels;
  const Index second_line = job.line_of_result(1) - job.out;
  for (Index next = 0; next < job.channels; next += n) {
    const Index channel = lesser(next, job.channels - simd::lanes_in<n>(lanes)), own = shared ? 0 : channel;
    P weights[Taps * Taps], totals[Lines][open];
    WEFT_UNROLL
    for (Index tap = 0; tap < Taps * Taps; ++tap) weights[tap] = simd::load(job.weights + tap * job.weight_step + own);
    const P bias = job.bias != nullptr ? simd::load<T>(job.bias + own, lanes) : -P{};
    const T* inputs[rows];
    Index steps[rows];
    job.point_at_lines(inputs, steps, lesser(greater(job.left, 0), width - 1));
    WEFT_UNROLL
    for (const T*& input : inputs) input += channel;
    WEFT_UNROLL
    for (Index at = 0; at < Lines * open; ++at) totals[at / open][at % open] = P{};
    T* out = job.out + channel;
    Index x = job.left;
    for (Index pixel = 1 - open; pixel < length; ++pixel) {
      WEFT_UNROLL
      for (Index phase = 0; phase < Stride; ++phase) {
        if (static_cast<std::size_t>(x++) >= static_cast<std::size_t>(width)) [[unlikely]]
          continue;
        P column[rows];
        WEFT_UNROLL
        for (Index row = 0; row < rows; ++row) {
          column[row] = simd::barrier(simd::load<T>(inputs[row], lanes));
          inputs[row] += shared ? steps[0] : steps[row];
        }
        WEFT_UNROLL
        for (Index y = 0; y < Taps; ++y) {
          WEFT_UNROLL
          for (Index at = 0; at < open * Lines; ++at) {
            const Index age = at / Lines, line = at % Lines, tap = age * Stride + phase;
            if (tap >= Taps) continue;
            totals[line][age] = simd::mul_add(weights[y * Taps + tap], column[line * Stride + y], totals[line][age]);
          }
        }
      }
      if (pixel >= 0) [[likely]] {
        WEFT_UNROLL
        for (Index line = Lines - 1; line >= 0; --line) {
          simd::store(out + line * second_line, simd::at_most(simd::at_least(totals[line][open - 1] + bias, low), high),
                      lanes);
        }
        out += out_step;
      }
      WEFT_UNROLL
      for (auto& line : totals) {
        WEFT_UNROLL
        for (Index age = open - 1; age > 0; --age) line[age] = line[age - 1];
        line[0] = P{};
      }
    }
  }
}

}  // namespace weft::detail::inline WEFT_ISA
