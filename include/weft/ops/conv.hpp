#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "weft/expr/node.hpp"
#include "weft/kernels/conv.hpp"
#include "weft/ops/cast.hpp"
#include "weft/ops/spatial.hpp"

namespace weft {

/// `automatic` may use Winograd's method for constant float weights. `direct` never does.
enum class ConvAlgorithm : std::uint8_t { automatic, direct };

struct ConvOptions {
  PerAxis window = {};  ///< if given, it must match the weights
  PerAxis stride = {};
  PerAxis padding = {};  ///< one number, one for each axis, or all befores and then all afters
  PerAxis dilation = {};
  Extent groups = 1;
  AutoPad auto_pad = AutoPad::none;
  ConvAlgorithm algorithm = ConvAlgorithm::automatic;

  WEFT_INLINE friend bool operator==(const ConvOptions&, const ConvOptions&) = default;
};

namespace detail::inline WEFT_ISA {

template <Format Channels>
struct Conv : Operator {
  static constexpr OpKind kind = OpKind::tiled;
  static constexpr std::string_view name = "conv";
  /// The kernel is channels-last inside, so a temporary that holds its result had better be too.
  static constexpr bool prefers_channels_moved_last = Channels == Format::channels_first;
  ConvOptions options;

  template <class... Bias>
  static constexpr Dims extents(const Dims& x, const Dims& w, const Bias&... /*bias*/) {
    return spatial_extents(x, Channels, w[0]);
  }

  Window window(Dims x, const Dims& w) const {
    PerAxis taps;
    check_option(name, "window", options.window, w.size() - 2, 1);
    for (std::size_t axis = 2; axis < w.size(); ++axis) {
      taps.push_back(w[axis] == dyn ? 1 : w[axis]);
      if (w[axis] == dyn) x[Channels == Format::channels_last ? axis - 1 : axis] = dyn;
      if (!may_equal(options.window.get(axis - 2, dyn), w[axis])) {
        fail(name, "the window option disagrees with weights ", w);
      }
    }
    return resolve_window(name, x, Channels, taps, options, {}, false);
  }

  Dims shape(const Dims& x, const Dims& w) const {
    const Index groups = options.groups;
    const Index channels = x[channel_axis(Channels, x.size())];
    if (groups < 1 || !may_divide(groups, channels) || !may_divide(groups, w[0])) {
      fail(name, groups, " groups do not divide the channels of input ", x, " and the filters of weights ", w);
    }
    if (channels != dyn && !may_equal(w[1], channels / groups)) {
      fail(name, "input ", x, " has ", channels / groups, " channels in each group, but weights ", w, " expect ", w[1]);
    }
    return spatial_shape(name, x, Channels, w[0], window(x, w));
  }

  Dims shape(const Dims& x, const Dims& w, const Dims& bias) const {
    if (!may_equal(bias[0], w[0])) fail(name, "bias ", bias, " does not have one value for each filter of weights ", w);
    return shape(x, w);
  }

  template <class T, class... Bias>
  void run(const Target& target, const Array& x, const Array& w, const Bias&... bias) const {
    const Array* biases[] = {&bias..., nullptr};
    conv<T>(target, x, w, biases[0], window(x.shape(), w.shape()), options.groups,
            options.algorithm == ConvAlgorithm::automatic);
  }

  void fields(auto& field) {
    field("stride", options.stride);
    field("padding", options.padding);
    field("dilation", options.dilation);
    field("groups", options.groups);
    field("auto_pad", options.auto_pad);
    field("algorithm", options.algorithm);
    field.fixed("channels_last", Channels == Format::channels_last);
  }
  bool operator==(const Conv&) const = default;
};

/// A convolution that carries the kernels which its call can reach.
template <Format Channels, class Computed>
struct ConvAmong : Conv<Channels> {
  SpecialConvs<Computed> special;

  template <class T, class... Bias>
  void run(const Target& target, const Array& x, const Array& w, const Bias&... bias) const {
    const Array* biases[] = {&bias..., nullptr};
    conv_among(special, target, x, w, biases[0], this->window(x.shape(), w.shape()), this->options.groups);
  }

  bool operator==(const ConvAmong&) const = default;
};

template <Format Channels, class T, class W, class... Others>
WEFT_INLINE auto conv_operator(const ConvOptions& options) {
  if constexpr (Precompiled<T> || (is_traced<W> || ... || is_traced<Others>)) {
    return Conv<Channels>{{}, options};
  } else {
    const bool allow_winograd = options.algorithm == ConvAlgorithm::automatic;
    const SpecialConvs<T> special = special_convs<T, !Writable<W&>>(options.groups, allow_winograd);
    return ConvAmong<Channels, T>{{{}, options}, special};
  }
}

template <Format Channels, class X, class W, class... Bias>
WEFT_INLINE auto make_conv(const ConvOptions& options, X&& x, W&& w, Bias&&... bias) {
  constexpr DType type = promoted_type<X, W, Bias...>();
  if constexpr (AnyInvalid<X, W, Bias...>) {
    return Invalid{};
  } else if constexpr (rank_v<X> < 3 || rank_v<W> != rank_v<X> || ((rank_v<Bias> != 1) || ...)) {
    static_assert(never<X>,
                  "weft::conv: the ranks do not fit; give an input with batch, channel and spatial axes, weights of "
                  "the same rank, and a bias of rank 1");
    return Invalid{};
  } else if constexpr (type == DType::boolean || type == DType::invalid) {
    static_assert(never<X>, "weft::conv: the operands need a common numeric type; convert with weft::cast<T>");
    return Invalid{};
  } else if constexpr (!(may_equal(extents_v<Bias>[0], extents_v<W>[0]) && ...)) {
    static_assert(never<X>,
                  "weft::conv: the bias has another static extent than the filters; give it one value for each filter");
    return Invalid{};
  } else {
    const auto op = conv_operator<Channels, TypeOf<computed_in(type)>, std::remove_cvref_t<W>, std::remove_cvref_t<X>,
                                  std::remove_cvref_t<Bias>...>(options);
    return converting_node<type, computed_in(type)>(op, std::forward<X>(x), std::forward<W>(w),
                                                    std::forward<Bias>(bias)...);
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Convolves `x` with weights [filters, channels / groups, taps...], which keep that shape in both formats. As in
/// PyTorch, the padding is zeros and the weights are not flipped. Constant weights are packed once.
template <Format Channels = channels_first, Expr X, Expr W>
WEFT_INLINE auto conv(X&& x, W&& w, const ConvOptions& options = {}) {
  return detail::make_conv<Channels>(options, std::forward<X>(x), std::forward<W>(w));
}

template <Format Channels = channels_first, Expr X, Expr W, Expr Bias>
WEFT_INLINE auto conv(X&& x, W&& w, Bias&& bias, const ConvOptions& options = {}) {
  return detail::make_conv<Channels>(options, std::forward<X>(x), std::forward<W>(w), std::forward<Bias>(bias));
}

}  // namespace WEFT_ISA
}  // namespace weft
