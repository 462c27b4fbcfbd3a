#pragma once

#include <cstddef>
#include <numeric>

#include "weft/core/dims.hpp"

namespace weft::detail::inline WEFT_ISA {

/// How a window slides along one spatial axis. Tap `j` of output `o` reads position `o * stride - before + j *
/// dilation`.
struct WindowAxis {
  Index input, output, taps, stride, dilation, before, after;

  constexpr Index span() const { return dilation * (taps - 1) + 1; }
  constexpr Index position(Index out, Index tap) const { return out * stride - before + tap * dilation; }
  /// The positions that `outputs` neighbouring outputs read.
  constexpr Index reach(Index outputs) const { return (outputs - 1) * stride + span(); }

  /// The first tap of `out` at or past `bound`.
  constexpr Index first_tap_from(Index out, Index bound) const {
    const Index missing = greater(0, bound - position(out, 0));
    return lesser(taps, dilation == 1 ? missing : ceil_div(missing, dilation));
  }
  /// Taps in [first_real_tap, end_of_real_taps) lie inside the input.
  constexpr Index first_real_tap(Index out) const { return first_tap_from(out, 0); }
  constexpr Index end_of_real_taps(Index out) const { return first_tap_from(out, input); }

  /// The first output whose tap `tap` is at or past `bound`.
  constexpr Index first_output_from(Index tap, Index bound) const {
    return lesser(output, ceil_div(greater(0, bound - position(0, tap)), stride));
  }

  constexpr bool is_inside(Index out) const { return position(out, 0) >= 0 && position(out, taps - 1) < input; }

  // Split by position modulo the stride, a line becomes phases in which neighbouring outputs read neighbouring
  // elements.
  constexpr Index phases() const { return lesser(taps, stride / std::gcd(stride, dilation)); }
  constexpr Index phase_start(Index phase) const { return phase * dilation % stride; }
  constexpr Index phase_length(Index outputs, Index unit) const {
    return round_up(outputs + (span() - 1) / stride, unit);
  }
  constexpr Index phased_offset(Index tap, Index phase_step) const {
    return tap % phases() * phase_step + tap * dilation / stride;
  }

  constexpr bool reads_padding() const { return before > 0 || reach(output) > input; }
};

/// The geometry of a convolution or pooling.
struct Window {
  WindowAxis axes[max_rank - 2] = {};
  std::size_t rank = 0;
  bool channels_last = false;  ///< of the input and the result

  constexpr const WindowAxis* begin() const { return axes; }
  constexpr const WindowAxis* end() const { return axes + rank; }
  constexpr const WindowAxis& last() const { return axes[rank - 1]; }

  constexpr Dims each(Index WindowAxis::*field) const {
    Dims values;
    for (const WindowAxis& axis : *this) values.push_back(axis.*field);
    return values;
  }
  constexpr Index taps() const { return each(&WindowAxis::taps).product(); }
  constexpr Index outputs() const { return each(&WindowAxis::output).product(); }

  /// Whether it has two axes that both have these taps and this stride, and no dilation.
  constexpr bool is_square(Index size, Index stride) const {
    bool fits = rank == 2;
    for (const WindowAxis& axis : *this) fits &= axis.taps == size && axis.stride == stride && axis.dilation == 1;
    return fits;
  }

  constexpr bool reads_padding() const {
    bool padded = false;
    for (const WindowAxis& axis : *this) padded |= axis.reads_padding();
    return padded;
  }

  /// Whether a padded copy of the input is no larger than the work on it. Only far-flung strides make it so.
  constexpr bool padding_is_affordable() const {
    double padded = 1;
    double work = 1;
    for (const WindowAxis& axis : *this) {
      padded *= static_cast<double>(axis.reach(axis.output));
      work *= static_cast<double>(greater(axis.input, axis.output * lesser(axis.taps, 2 * axis.input + 1)));
    }
    return padded <= 8 * work;
  }

  constexpr std::size_t channel_axis() const { return channels_last ? rank + 1 : 1; }
  /// The order that turns the input or the result into [N, spatial..., C].
  constexpr Dims to_channels_last() const { return moving_axis(rank + 2, channel_axis(), rank + 1); }
  /// The order that turns it into [N, C, spatial...].
  constexpr Dims to_channels_first() const { return moving_axis(rank + 2, channel_axis(), 1); }
};

/// Steps `position` to the next one inside `extents`, in row-major order. False after the last.
constexpr bool advance(Dims& position, const Dims& extents) {
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    if (++position[axis] < extents[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

/// The `number`th position inside `extents`, in row-major order.
constexpr Dims position_at(const Dims& extents, Index number) {
  Dims position = extents;
  for (std::size_t axis = extents.size(); axis-- > 0; number /= extents[axis]) position[axis] = number % extents[axis];
  return position;
}

}  // namespace weft::detail::inline WEFT_ISA
