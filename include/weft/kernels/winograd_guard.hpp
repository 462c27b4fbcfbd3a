#pragma once

#include <limits>

#include "weft/kernels/copy_block.hpp"
#include "weft/kernels/folds.hpp"
#include "weft/kernels/winograd_transforms.hpp"

// The rounding errors of a patch follow the size of its terms and partial sums, however these cancel. Its results stand
// only if one of them is so large that those errors stay within 2e-5 of it. An energy is a sum of squares.

namespace weft::detail::inline WEFT_ISA {

/// Squares that underflow count as this, so that no energy is ever too low.
inline constexpr float least_energy = (std::numeric_limits<float>::min)();

/// Raises the energy of each of `cols` inputs to that of the filter in which it is greatest. `weights` is a matrix of
/// vectors of filters, with a row for each of the taps that a transform mixes.
WEFT_NOINLINE inline void raise_weight_energies(float* energies, Grid<const float> weights, Index rows, Index cols) {
  for (Index col = 0; col < cols; ++col) {
    auto energy = simd::splat(least_energy);
    for (Index row = 0; row < rows; ++row) energy = add_square(energy, simd::load(weights.at(row, col)));
    energies[col] = simd::fold_lanes(simd::maximum(energy, simd::splat(energies[col])), MaxFold{});
  }
}

/// Adds the energy of a patch's terms to `total`, from that of its inputs and weights in each of `length` columns.
WEFT_INLINE void add_term_energy(simd::Pack<float>& total, const float* inputs, const float* weights, Index length) {
  simd::for_each_vector<simd::lanes<float>>(length, [&](Index at, auto count) WEFT_INLINE_LAMBDA {
    total = simd::mul_add(simd::load<float>(inputs + at, count), simd::load<float>(weights + at, count), total);
  });
}

/// The square that a result must reach, where `trust` is that for an energy of 1. It is NaN if the energy is not
/// finite, so that no NaN or infinity spreads through a transform.
WEFT_INLINE simd::Pack<float> least_trusted_square(float energy, float trust) {
  const float square = energy * trust + least_energy;
  return simd::splat(square <= (std::numeric_limits<float>::max)() ? square : std::numeric_limits<float>::quiet_NaN());
}

WEFT_INLINE bool reaches(simd::Pack<float> squares, simd::Pack<float> least_square) {
  return simd::first_lane(squares >= least_square) < simd::lanes<float>;
}

/// Tells a blank patch, which is common and exact, by its products: `cols` of them at each point, `step` apart.
WEFT_NOINLINE inline bool is_blank(const float* products, Index points, Index step, Index cols) {
  simd::Pack<float> total{};
  for (Index point = 0; point < points; ++point) {
    for (Index col = 0; col < cols; col += simd::lanes<float>) {
      total = total + simd::abs(simd::load(products + point * step + col));
    }
  }
  return simd::sum_lanes(total) == 0;
}

}  // namespace weft::detail::inline WEFT_ISA
