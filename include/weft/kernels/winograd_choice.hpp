#pragma once

#include <cstdint>

#include "weft/kernels/conv_weights.hpp"
#include "weft/kernels/gemm.hpp"
#include "weft/kernels/window.hpp"
#include "weft/kernels/winograd_line_weights.hpp"
#include "weft/kernels/winograd_products.hpp"

namespace weft::detail::inline WEFT_ISA {

enum class WinogradForm : std::uint8_t {
  none,
  small_squares,      ///< F(2×2)
  squares,            ///< F(4×4)
  squares_from_taps,  ///< the same, with the weights transformed in registers
  lines,              ///< along the first axis alone
};

/// Rough cycles for `count` products of `rows` by `depth` by `cols`, each with weights of its own.
inline double cycles_of_products(Index count, Index rows, Index depth, Index cols) {
  // In a whole network the weights come from memory, and Winograd's are larger. That decides for small images.
  constexpr double memory_bytes_a_cycle = 8;
  // Starting a tile and storing its sums take as long as this many more steps along the depth.
  constexpr Index tile_overhead = 4;
  const double compute = product_cycles<float>(count * rows, cols, depth + tile_overhead);
  const double streaming = static_cast<double>(count * depth * cols) * sizeof(float) / memory_bytes_a_cycle;
  return compute > streaming ? compute : streaming;
}

/// The form that a cost model prefers. It looks at shapes alone.
inline WinogradForm winograd_form(const Filters& filters, const Window& window, Index images) {
  constexpr Index n = simd::lanes<float>;
  constexpr Index cycles_a_transformed_vector = 3;
  const WindowAxis& down = window.axes[0];
  if (filters.weights.cache == nullptr || filters.groups != 1 || filters.channels == 0 || down.dilation != 1 ||
      down.taps <= down.stride || !window.padding_is_affordable()) {
    return WinogradForm::none;
  }
  const Index channels = filters.channels, cols = filters.filters;
  WinogradForm best = WinogradForm::none;
  double least = cycles_of_products(1, images * window.outputs(), channels * filters.taps, cols);
  const double direct = least;
  const auto offer = [&](WinogradForm form, double products, Index transformed_vectors) {
    const double cycles = products + static_cast<double>(transformed_vectors * cycles_a_transformed_vector);
    if (cycles < least) best = form;
    if (cycles < least) least = cycles;
  };

  for (Index size = 2; window.is_square(3, 1) && channels >= n && size <= 4; size += 2) {
    const Index points = (size + 2) * (size + 2);
    const Index patches = images * ceil_div(down.output, size) * ceil_div(window.axes[1].output, size);
    const Index vectors = patches * points * (ceil_div(channels, n) + ceil_div(cols, n));
    offer(size == 2 ? WinogradForm::small_squares : WinogradForm::squares,
          cycles_of_products(points, patches, channels, cols), vectors);
    if (size == 4 && TapProducts::fits_registers && channels % n == 0) {
      constexpr double slowdown = 1.4;  // for the loads and the arithmetic that make the weights
      offer(WinogradForm::squares_from_taps,
            slowdown * product_cycles<float>(points * round_up(patches, TapProducts::patches), cols, channels),
            vectors);
    }
  }

  const LinePhases phases(down);
  // Two taps at stride 1 put every term through the transform that magnifies errors most, and leave the guard no
  // margin.
  const bool is_too_rough = phases.count == 1 && phases.taps == 2;
  if (phases.outputs >= 2 && !is_too_rough && 2 * cols > n) {
    constexpr Index points = WinogradLine::points;
    const Index bands = ceil_div(down.output, phases.outputs), patches = bands * (window.outputs() / down.output);
    // On one axis each phase is a segment, which costs one more step. The direct method joins all taps into one.
    const Index steps = channels * (filters.taps / down.taps) + (window.rank == 1 ? 1 : 0);
    const Index depth = ceil_div(phases.products() * steps, points);
    Index line = channels;
    for (std::size_t axis = 1; axis < window.rank; ++axis) line *= window.axes[axis].reach(window.axes[axis].output);
    const Index vectors =
        bands * phases.products() * ceil_div(line, n) + patches * points * round_up(cols, panel_cols<float>) / n;
    // A small gain is not worth the larger weights and rounding errors.
    constexpr double least_gain = 0.1, setup_cycles = 2000;
    // Each thread holds a band of the input and its transform, which in a volume are whole planes.
    constexpr Index most_band_bytes = 32 << 20;
    if (phases.products() * line * Index{sizeof(float)} > most_band_bytes) return best;
    offer(WinogradForm::lines,
          static_cast<double>(images) * cycles_of_products(points, patches, depth, cols) + least_gain * direct +
              setup_cycles,
          images * vectors);
  }
  return best;
}

}  // namespace weft::detail::inline WEFT_ISA
