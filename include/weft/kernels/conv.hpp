#pragma once

#include <concepts>

#include "weft/kernels/conv_by_taps.hpp"
#include "weft/kernels/conv_direct.hpp"
#include "weft/kernels/conv_planes.hpp"
#include "weft/kernels/conv_weights.hpp"
#include "weft/kernels/conv_winograd.hpp"
#include "weft/kernels/conv_winograd_lines.hpp"
#include "weft/kernels/plain.hpp"
#include "weft/kernels/precompiled.hpp"
#include "weft/kernels/square_sweep.hpp"
#include "weft/kernels/sweep_channels.hpp"
#include "weft/kernels/winograd_choice.hpp"

namespace weft::detail::inline WEFT_ISA {

/// False if planes suit it better.
template <class T>
bool conv_depthwise(const Target& target, const Array& input, const Filters& filters, const T* biases,
                    const Window& window) {
  const SquareSweep<T>* sweep = nullptr;
  const Array given = input.permute(window.to_channels_last());
  if constexpr (std::same_as<T, float>) {
    if (given.strides().back() == 1) sweep = depthwise_sweep_for<T>(given, window);
  }
  if (sweep == nullptr && prefers_planes<T>(input, target.out, window, filters.groups)) return false;
  Scratch scratch;
  const Array pixels = with_contiguous_rows<T>(scratch, given);
  const Output<T> output = output_in_order<T>(scratch, target, window.to_channels_last(), biases);
  const Index count = filters.taps * padded_cols<T>(filters.groups);
  const T* weights = packed_form<T>(scratch, filters.weights, "depthwise", 0, count,
                                    [&](T* form) { filters.pack_panel_by_taps(form, 0, filters.groups); });
  if constexpr (std::same_as<T, float>) {
    if (pixels.data != given.data) sweep = depthwise_sweep_for<T>(pixels, window);
    if (sweep != nullptr) sweep->run(output, pixels, window, weights);
  }
  if (sweep == nullptr) ChannelSweep<T, WeightedFold>{pixels, window, weights}.run(output);
  return true;
}

template <std::same_as<float> T>
void conv_winograd(WinogradForm form, const Output<T>& output, const Array& input, const Filters& filters,
                   const Window& window) {
  Scratch scratch;
  if (form == WinogradForm::lines) return LineWinogradConv<T>(scratch, input, filters, window).run(output);
  const Array pixels = with_contiguous_rows<T>(scratch, input);
  if (form == WinogradForm::small_squares) return WinogradConv<2>(scratch, pixels, filters, window, false).run(output);
  WinogradConv<4>(scratch, pixels, filters, window, form == WinogradForm::squares_from_taps).run(output);
}

/// The kernels that few calls can reach. Each is null where it is not wanted, and a file in which no call names it
/// generates no code for it.
template <class T>
struct SpecialConvs {
  void (*winograd)(WinogradForm, const Output<T>&, const Array&, const Filters&, const Window&) = nullptr;
  bool (*depthwise)(const Target&, const Array&, const Filters&, const T*, const Window&) = nullptr;

  bool operator==(const SpecialConvs&) const = default;
};

/// It is inlined so that the compiler sees the options of a call that spells them out.
template <class T, bool MayBeConstant>
WEFT_INLINE SpecialConvs<T> special_convs(Index groups, bool allow_winograd) {
  SpecialConvs<T> kernels;
  if (groups > 1) kernels.depthwise = conv_depthwise<T>;
  if constexpr (MayBeConstant && std::same_as<T, float>) {
    if (groups == 1 && allow_winograd) kernels.winograd = conv_winograd<T>;
  }
  return kernels;
}

/// Picks a convolution kernel, for operands whose shapes are known to fit. `bias` may be null.
template <class T>
WEFT_NOINLINE void conv_among(SpecialConvs<T> special, const Target& target, const Array& input, const Array& weights,
                              const Array* bias, const Window& window, Index groups) {
  if (target.out.count() == 0) return;
  Scratch scratch;
  const Filters filters(weights, groups);
  const T* biases = bias == nullptr ? nullptr : with_contiguous_rows<T>(scratch, *bias).template as<const T>();
  const WinogradForm form =
      special.winograd == nullptr ? WinogradForm::none : winograd_form(filters, window, input.shape()[0]);
  if (form == WinogradForm::none && suits_conv_by_taps(filters, window)) {
    return conv_by_taps(target, input.permute(window.to_channels_last()), filters, biases, window);
  }
  if (filters.channels == 0 || !window.padding_is_affordable()) {
    const Array result = temporary(scratch, input.type, target.out.shape());
    plain_conv(result, input, weights, biases, window, groups);
    return deliver(target, result);
  }

  const bool depthwise = groups > 1 && filters.filters == 1 && filters.channels == 1;
  if (depthwise && special.depthwise(target, input, filters, biases, window)) return;
  const Array pixels = input.permute(window.to_channels_last());
  if (depthwise ||
      (2 * filters.filters <= simd::lanes<T> && prefers_planes<T>(input, target.out, window, filters.filters) &&
       planes_beat_tiles<T>(pixels, filters, window))) {
    const Dims order = window.to_channels_first();
    return PlaneConv<T>(scratch, input.permute(order), filters, biases, window)
        .run(output_in_order<T>(scratch, target, order));
  }

  const Output<T> output = output_in_order<T>(scratch, target, window.to_channels_last(), biases);
  if (form != WinogradForm::none) return special.winograd(form, output, pixels, filters, window);
  conv_direct(output, pixels, filters, window);
}

/// For a caller that knows nothing at compile time.
template <class T>
void conv(const Target& target, const Array& input, const Array& weights, const Array* bias, const Window& window,
          Index groups, bool allow_winograd) {
  conv_among(special_convs<T, true>(groups, allow_winograd), target, input, weights, bias, window, groups);
}

}  // namespace weft::detail::inline WEFT_ISA
