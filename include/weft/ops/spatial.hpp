#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "weft/core/extents.hpp"
#include "weft/kernels/window.hpp"

// The options that convolution and pooling share, and the geometry that follows from them.

namespace weft {

/// Where the channel axis is: [N, C, spatial...] or [N, spatial..., C].
enum class Format : std::uint8_t { channels_first, channels_last };
inline constexpr Format channels_first = Format::channels_first;
inline constexpr Format channels_last = Format::channels_last;

WEFT_SCOPED_NAMES_BEGIN
/// `valid` pads nothing. The `same` forms pad so that the output is ceil(input / stride), with the odd one after or
/// before.
enum class AutoPad : std::uint8_t { none, valid, same_upper, same_lower };
WEFT_SCOPED_NAMES_END

/// One number for all spatial axes, or a braced list with one for each.
struct PerAxis {
  Index values[2 * (max_rank - 2)] = {};
  std::size_t count = 0;  ///< 0 if not given

  WEFT_INLINE constexpr PerAxis() = default;
  template <std::integral I>
  WEFT_INLINE constexpr PerAxis(I value) : values{static_cast<Index>(value)}, count(1) {}
  WEFT_INLINE constexpr PerAxis(std::initializer_list<Extent> list) {
    for (const Extent value : list) push_back(value);
  }

  WEFT_INLINE constexpr void push_back(Index value) {
    if (count == std::size(values)) detail::fail("PerAxis", "a list holds at most ", count, " numbers");
    values[count++] = value;
  }

  /// A shorter list repeats, so one number serves every axis and one padding for each axis serves both its ends.
  WEFT_INLINE constexpr Index get(std::size_t place, Index otherwise) const {
    return count == 0 ? otherwise : values[place % count];
  }

  WEFT_INLINE friend constexpr bool operator==(const PerAxis&, const PerAxis&) = default;
};

namespace detail::inline WEFT_ISA {

/// Keeps every sum and product in the geometry inside 64 bits.
inline constexpr Index largest_spatial_option = INT32_MAX;

WEFT_NOINLINE inline void check_option(std::string_view where, std::string_view option, const PerAxis& given,
                                       std::size_t axes, Index least) {
  const bool both_ends = option == "padding" && given.count == 2 * axes;
  if (given.count > 1 && given.count != axes && !both_ends) {
    fail(where, option, " has ", given.count, " numbers for ", axes, " spatial axes");
  }
  for (std::size_t place = 0; place < given.count; ++place) {
    const Index value = given.values[place];
    if (value < least || value > largest_spatial_option) {
      fail(where, option, " must be from ", least, " to ", largest_spatial_option, ", not ", value);
    }
  }
}

constexpr void pad_automatically(WindowAxis& axis, AutoPad mode) {
  if (mode != AutoPad::same_upper && mode != AutoPad::same_lower) return;
  const Index total = greater(0, axis.reach(ceil_div(axis.input, axis.stride)) - axis.input);
  axis.before = mode == AutoPad::same_upper ? total / 2 : total - total / 2;
  axis.after = total - axis.before;
}

constexpr Index output_extent(const WindowAxis& axis, bool ceil_mode) {
  const Index slack = axis.input + axis.before + axis.after - axis.span() + (ceil_mode ? axis.stride - 1 : 0);
  if (slack < 0) return 0;
  const Index last = slack / axis.stride;
  return ceil_mode && axis.position(last, 0) >= axis.input ? last : last + 1;
}

/// Checks the options against an input of shape `x`. Without a `stride`, windows step by `default_stride`.
template <class Options>
Window resolve_window(std::string_view where, const Dims& x, Format format, const PerAxis& taps, const Options& options,
                      const PerAxis& default_stride, bool ceil_mode) {
  Window window;
  window.rank = x.size() - 2;
  window.channels_last = format == Format::channels_last;
  check_option(where, "window", taps, window.rank, 1);
  check_option(where, "stride", options.stride, window.rank, 1);
  check_option(where, "padding", options.padding, window.rank, 0);
  check_option(where, "dilation", options.dilation, window.rank, 1);
  if (options.auto_pad != AutoPad::none && options.padding.count > 0) fail(where, "give padding or auto_pad, not both");
  for (std::size_t number = 0; number < window.rank; ++number) {
    WindowAxis& axis = window.axes[number];
    axis.input = x[number + (window.channels_last ? 1 : 2)];
    axis.taps = taps.get(number, 1);
    axis.stride = options.stride.get(number, default_stride.get(number, 1));
    axis.dilation = options.dilation.get(number, 1);
    axis.before = options.padding.get(number, 0);
    axis.after = options.padding.get(window.rank + number, 0);
    axis.output = dyn;
    if (axis.input == dyn) continue;
    if (axis.input < 1) fail(where, "spatial axis ", number, " of shape ", x, " is empty");
    pad_automatically(axis, options.auto_pad);
    axis.output = output_extent(axis, ceil_mode);
    if (axis.output < 1) {
      fail(where, "the window spans ", axis.span(), ", but spatial axis ", number, " of shape ", x, " has only ",
           axis.input + axis.before + axis.after, " with its padding");
    }
  }
  return window;
}

constexpr std::size_t channel_axis(Format format, std::size_t rank) {
  return format == Format::channels_last ? rank - 1 : 1;
}

/// The result of a spatial operator on `x`, as far as it is known without the window.
constexpr Dims spatial_extents(const Dims& x, Format format, Index channels) {
  Dims result = Dims::filled(x.size(), dyn);
  result[0] = x[0];
  result[channel_axis(format, x.size())] = channels;
  return result;
}

inline Dims spatial_shape(std::string_view where, const Dims& x, Format format, Index channels, const Window& window) {
  Dims result = spatial_extents(x, format, channels);
  for (std::size_t axis = 0; axis < window.rank; ++axis)
    result[axis + (window.channels_last ? 1 : 2)] = window.axes[axis].output;
  check_size(where, result, sizeof(double));
  return result;
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft
