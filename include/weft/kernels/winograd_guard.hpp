#pragma once

#include <cstddef>
#include <limits>
#include <utility>

#include "weft/kernels/copy_block.hpp"
#include "weft/kernels/folds.hpp"
#include "weft/kernels/winograd_transforms.hpp"

// The rounding errors of a patch follow the size of its terms, however these cancel. Its results stand only if one of
// them is so large that those errors stay within 2e-5 of it. An energy is a sum of squares.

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

/// The order in which a sum takes the channels. A long run of terms of one sign, which a later run cancels, would make
/// partial sums and their errors far larger than the terms suggest. So whole vectors are dealt out by the golden ratio.
class ChannelOrder {
 public:
  explicit ChannelOrder(Index channels)
      : channels_(channels), dealt_((channels % n == 0 ? channels : channels - n) / n * n) {
    while (circle_ < dealt_) circle_ += std::exchange(step_, circle_);
  }

  /// Calls `body(channel, place)` for each vector. The last may overlap the one before.
  template <class Body>
  WEFT_INLINE void for_each(Body body) const {
    for (Index next = 0, turn = 0; next < channels_; next += n) {
      const Index place = lesser(next, channels_ - n);
      body(next < dealt_ ? turn : place, place);
      do {
        turn += turn + step_ < circle_ ? step_ : step_ - circle_;
      } while (turn >= dealt_ && turn > 0);
    }
  }

  /// Copies a matrix that has a row of `length` for each channel.
  WEFT_NOINLINE void arrange(float* to, const float* from, Index length) const {
    for_each([=](Index channel, Index place) {
      __builtin_memcpy(to + place * length, from + channel * length,
                       static_cast<std::size_t>(n * length) * sizeof(float));
    });
  }

 private:
  static constexpr Index n = simd::lanes<float>;
  Index channels_, dealt_;
  Index step_ = n, circle_ = 2 * n;  ///< neighbouring Fibonacci numbers of vectors
};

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
