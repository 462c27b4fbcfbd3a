#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "weft/expr/node.hpp"
#include "weft/kernels/resize.hpp"
#include "weft/ops/cast.hpp"
#include "weft/ops/spatial.hpp"

namespace weft {

/// One factor for both spatial axes, or one for the height and one for the width.
struct Scales {
  double values[2] = {};
  bool given = false;

  WEFT_INLINE constexpr Scales() = default;
  WEFT_INLINE constexpr Scales(Number auto both) : Scales(both, both) {}
  WEFT_INLINE constexpr Scales(Number auto down, Number auto across)
      : values{static_cast<double>(down), static_cast<double>(across)}, given(true) {}

  WEFT_INLINE friend constexpr bool operator==(const Scales&, const Scales&) = default;
};

/// Give either `size` or `scale`.
struct BilinearOptions {
  PerAxis size = {};
  Scales scale = {};
  bool align_corners = false;
  bool exact_scale = false;  ///< resample even an axis whose extent the scale leaves unchanged, as ONNX does

  WEFT_INLINE friend bool operator==(const BilinearOptions&, const BilinearOptions&) = default;
};

/// Give either `size` or `scale`.
struct NearestOptions {
  PerAxis size = {};
  Scales scale = {};
};

namespace detail::inline WEFT_ISA {

template <bool Bilinear, Format Channels>
struct Upsample : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = Bilinear ? "upsample_bilinear" : "upsample_nearest";
  static constexpr std::size_t height_axis = Channels == Format::channels_last ? 1 : 2;
  BilinearOptions options;

  static constexpr Signs sign(DType /*type*/, Signs x) { return Bilinear ? Signs{} : x; }
  static constexpr Dims extents(const Dims& x) { return spatial_extents(x, Channels, x[channel_axis(Channels, 4)]); }

  ResizeAxis resampling(const Dims& x, std::size_t number) const {
    const Index input = x[height_axis + number];
    const double scale = options.scale.values[number];
    const double wanted =
        options.scale.given ? static_cast<double>(input) * scale : static_cast<double>(options.size.get(number, 0));
    if (input < 1 || input > largest_spatial_option || !(wanted >= 1 && wanted <= largest_spatial_option)) {
      fail(name, "spatial extents must be from 1 to ", largest_spatial_option, ", but axis ", height_axis + number,
           " of shape ", x, " would become ", wanted);
    }
    const auto output = static_cast<Index>(wanted);
    const bool resampled = options.exact_scale && options.scale.given && scale != 1 && !options.align_corners;
    return {input, output, scale, options.align_corners, output == input && !resampled};
  }

  Dims shape(const Dims& x) const {
    if ((options.size.count > 0) == options.scale.given) fail(name, "give either a size or a scale");
    check_option(name, "size", options.size, 2, 1);
    Dims result = x;
    for (std::size_t number = 0; number < 2; ++number) {
      Index& extent = result[height_axis + number];
      extent = extent == dyn ? options.size.get(number, dyn) : resampling(x, number).output;
    }
    check_size(name, result, sizeof(double));
    return result;
  }

  template <class T>
  void run(const Array& out, const Array& x) const {
    constexpr Dims order = moving_axis(4, channel_axis(Channels, 4), 1);
    if constexpr (Bilinear) {
      resize_bilinear<T>(out.permute(order), x.permute(order), resampling(x.shape(), 0), resampling(x.shape(), 1));
    } else {
      resize_nearest<sizeof(T)>(out.permute(order), x.permute(order), resampling(x.shape(), 0),
                                resampling(x.shape(), 1));
    }
  }

  void fields(auto& field) {
    field("size", options.size);
    field("scale", options.scale);
    if constexpr (Bilinear) {
      field("align_corners", options.align_corners);
      field("exact_scale", options.exact_scale);
    }
    field.fixed("channels_last", Channels == Format::channels_last);
  }
  bool operator==(const Upsample&) const = default;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Resizes images, up or down, by blending the four pixels around each source position. It does not antialias.
template <Format Channels = channels_first, Expr X>
auto upsample_bilinear(X&& x, const BilinearOptions& options) {
  constexpr DType type = dtype_v<value_t<X>>;
  if constexpr (rank_v<X> != 4 || !is_floating(type)) {
    static_assert(detail::already_reported<X>,
                  "weft::upsample_bilinear: the input does not fit; give floating elements with batch, channel, height "
                  "and width axes");
    return Invalid{};
  } else {
    return detail::converting_node<type, computed_in(type)>(detail::Upsample<true, Channels>{{}, options},
                                                            std::forward<X>(x));
  }
}

/// Output `o` of an axis is input `floor(o * input / output)`, or `floor(o / scale)`.
template <Format Channels = channels_first, Expr X>
auto upsample_nearest(X&& x, const NearestOptions& options) {
  if constexpr (rank_v<X> != 4) {
    static_assert(detail::already_reported<X>,
                  "weft::upsample_nearest: the rank is not 4; give batch, channel, height and width axes");
    return Invalid{};
  } else {
    return detail::make_node(detail::Upsample<false, Channels>{{}, {options.size, options.scale}}, std::forward<X>(x));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft
