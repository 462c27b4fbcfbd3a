#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "weft/expr/node.hpp"
#include "weft/kernels/conv_transpose.hpp"
#include "weft/ops/cast.hpp"
#include "weft/ops/spatial.hpp"

namespace weft {

struct ConvTransposeOptions {
  PerAxis stride = {};
  PerAxis padding = {};  ///< cropped from the result: one number, one for each axis, or all befores and then all afters
  PerAxis dilation = {};
  Extent groups = 1;
  PerAxis output_padding = {};  ///< added to the end of each axis; less than the stride or the dilation

  WEFT_INLINE friend bool operator==(const ConvTransposeOptions&, const ConvTransposeOptions&) = default;
};

namespace detail::inline WEFT_ISA {

template <Format Channels>
struct ConvTranspose : Operator {
  static constexpr OpKind kind = OpKind::tiled;
  static constexpr std::string_view name = "conv_transpose";
  static constexpr bool prefers_channels_moved_last = Channels == Format::channels_first;
  ConvTransposeOptions options;

  template <class... Rest>
  static constexpr Dims extents(const Dims& x, const Rest&... /*rest*/) {
    return spatial_extents(x, Channels, dyn);
  }

  Window window(const Dims& x, const Dims& w) const {
    Window result;
    result.rank = x.size() - 2;
    result.channels_last = Channels == Format::channels_last;
    check_option(name, "stride", options.stride, result.rank, 1);
    check_option(name, "padding", options.padding, result.rank, 0);
    check_option(name, "dilation", options.dilation, result.rank, 1);
    check_option(name, "output_padding", options.output_padding, result.rank, 0);
    for (std::size_t number = 0; number < result.rank; ++number) {
      WindowAxis& axis = result.axes[number];
      axis.input = x[number + (result.channels_last ? 1 : 2)];
      axis.taps = w[number + 2];
      axis.stride = options.stride.get(number, 1);
      axis.dilation = options.dilation.get(number, 1);
      axis.before = options.padding.get(number, 0);
      axis.after = options.padding.get(result.rank + number, 0);
      const Index extra = options.output_padding.get(number, 0);
      if (extra >= greater(axis.stride, axis.dilation)) {
        fail(name, "output_padding ", extra, " must be less than the stride or the dilation");
      }
      axis.output = dyn;
      if (axis.input == dyn || axis.taps == dyn) continue;
      if (lesser(axis.input, axis.taps) < 1 || greater(axis.input, axis.taps) > largest_spatial_option) {
        fail(name, "the spatial extents of input ", x, " and weights ", w, " must be from 1 to ",
             largest_spatial_option);
      }
      axis.output = axis.reach(axis.input) + extra - axis.before - axis.after;
      if (axis.output < 1) fail(name, "the padding leaves nothing of spatial axis ", number, " for input ", x);
    }
    return result;
  }

  Dims shape(const Dims& x, const Dims& w) const {
    const Index groups = options.groups;
    const Index channels = x[channel_axis(Channels, x.size())];
    if (!may_equal(w[0], channels))
      fail(name, "input ", x, " has ", channels, " channels, but weights ", w, " expect ", w[0]);
    if (groups < 1 || groups > largest_spatial_option || !may_divide(groups, channels)) {
      fail(name, groups, " groups do not divide the channels of input ", x);
    }
    check_size(name, {w[1], groups}, 1);
    return spatial_shape(name, x, Channels, w[1] == dyn ? dyn : w[1] * groups, window(x, w));
  }

  Dims shape(const Dims& x, const Dims& w, const Dims& bias) const {
    const Dims result = shape(x, w);
    if (!may_equal(bias[0], result[channel_axis(Channels, x.size())])) {
      fail(name, "bias ", bias, " does not have one value for each channel of the result ", result);
    }
    return result;
  }

  template <class T, class... Bias>
  void run(const Target& target, const Array& x, const Array& w, const Bias&... bias) const {
    const Array* biases[] = {&bias..., nullptr};
    conv_transposed<T>(target, x, w, biases[0], window(x.shape(), w.shape()), options.groups);
  }

  void fields(auto& field) {
    field("stride", options.stride);
    field("padding", options.padding);
    field("dilation", options.dilation);
    field("groups", options.groups);
    field("output_padding", options.output_padding);
    field.fixed("channels_last", Channels == Format::channels_last);
  }
  bool operator==(const ConvTranspose&) const = default;
};

template <Format Channels, class X, class W, class... Bias>
auto make_conv_transpose(const ConvTransposeOptions& options, X&& x, W&& w, Bias&&... bias) {
  constexpr DType type = promoted_type<X, W, Bias...>();
  if constexpr (AnyInvalid<X, W, Bias...>) {
    return Invalid{};
  } else if constexpr (rank_v<X> < 3 || rank_v<W> != rank_v<X> || ((rank_v<Bias> != 1) || ...)) {
    static_assert(never<X>,
                  "weft::conv_transpose: the ranks do not fit; give an input with batch, channel and spatial axes, "
                  "weights of the same rank, and a bias of rank 1");
    return Invalid{};
  } else if constexpr (type == DType::boolean || type == DType::invalid) {
    static_assert(never<X>,
                  "weft::conv_transpose: the operands need a common numeric type; convert with weft::cast<T>");
    return Invalid{};
  } else {
    return converting_node<type, computed_in(type)>(ConvTranspose<Channels>{{}, options}, std::forward<X>(x),
                                                    std::forward<W>(w), std::forward<Bias>(bias)...);
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The transpose of `conv`: each input adds a scaled copy of the weights to the result. As in PyTorch, the weights are
/// [channels, filters / groups, taps...], in both formats. Constant weights are packed once.
template <Format Channels = channels_first, Expr X, Expr W>
auto conv_transpose(X&& x, W&& w, const ConvTransposeOptions& options = {}) {
  return detail::make_conv_transpose<Channels>(options, std::forward<X>(x), std::forward<W>(w));
}

template <Format Channels = channels_first, Expr X, Expr W, Expr Bias>
auto conv_transpose(X&& x, W&& w, Bias&& bias, const ConvTransposeOptions& options = {}) {
  return detail::make_conv_transpose<Channels>(options, std::forward<X>(x), std::forward<W>(w),
                                               std::forward<Bias>(bias));
}

}  // namespace WEFT_ISA
}  // namespace weft
