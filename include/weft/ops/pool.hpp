#pragma once

#include <concepts>
#include <cstddef>
#include <string_view>
#include <utility>

#include "weft/expr/node.hpp"
#include "weft/kernels/pool.hpp"
#include "weft/ops/cast.hpp"
#include "weft/ops/spatial.hpp"

namespace weft {

struct PoolOptions {
  PerAxis window = {};
  PerAxis stride = {};   ///< the window's size if not given
  PerAxis padding = {};  ///< one number, one for each axis, or all befores and then all afters
  PerAxis dilation = {};
  AutoPad auto_pad = AutoPad::none;
  bool ceil_mode = false;
  bool count_include_pad = true;

  WEFT_INLINE friend bool operator==(const PoolOptions&, const PoolOptions&) = default;
};

namespace detail::inline WEFT_ISA {

template <class Fold, Format Channels>
struct Pool : Operator {
  static constexpr OpKind kind = OpKind::tiled;
  static constexpr std::string_view name =
      std::same_as<Fold, MaxFold> ? "max_pool" : (std::same_as<Fold, SumFold> ? "sum_pool" : "avg_pool");
  PoolOptions options;

  /// An average of integers must not wrap on the way.
  static constexpr DType computed(DType x) {
    if (!std::same_as<Fold, AverageFold> || !is_integer(x)) return computed_in(x);
    return is_unsigned(x) ? DType::uint64 : DType::int64;
  }

  static constexpr Dims extents(const Dims& x) {
    return spatial_extents(x, Channels, x[channel_axis(Channels, x.size())]);
  }

  Window window(const Dims& x) const {
    if (options.window.count == 0) fail(name, "give a window, as in {.window = 2}");
    const Window result = resolve_window(name, x, Channels, options.window, options, options.window, options.ceil_mode);
    for (const WindowAxis& axis : result) {
      const Index padding = greater(axis.before, axis.after);
      if (padding >= axis.span())
        fail(name, "padding ", padding, " must be less than the window's span, ", axis.span());
    }
    return result;
  }

  Dims shape(const Dims& x) const {
    return spatial_shape(name, x, Channels, x[channel_axis(Channels, x.size())], window(x));
  }

  template <class T>
  void run(const Target& target, const Array& x) const {
    pool<T, Fold>(target, x, window(x.shape()), options.count_include_pad);
  }

  void fields(auto& field) {
    field("window", options.window);
    field("stride", options.stride);
    field("padding", options.padding);
    field("dilation", options.dilation);
    field("auto_pad", options.auto_pad);
    field("ceil_mode", options.ceil_mode);
    field("count_include_pad", options.count_include_pad);
    field.fixed("channels_last", Channels == Format::channels_last);
  }
  bool operator==(const Pool&) const = default;
};

template <class Fold, Format Channels, class X>
auto make_pool(X&& x, const PoolOptions& options) {
  constexpr DType type = dtype_v<value_t<X>>;
  if constexpr (AnyInvalid<X>) {
    return Invalid{};
  } else if constexpr (rank_v<X> < 3 || type == DType::boolean) {
    static_assert(never<X>,
                  "weft: pooling needs numbers with a batch axis, a channel axis and at least one spatial axis; add "
                  "axes with weft::unsqueeze, or convert bools with weft::cast<T>");
    return Invalid{};
  } else {
    using Op = Pool<Fold, Channels>;
    return converting_node<type, Op::computed(type)>(Op{{}, options}, std::forward<X>(x));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The padding never wins, and NaN always does.
template <Format Channels = channels_first, Expr X>
auto max_pool(X&& x, const PoolOptions& options) {
  return detail::make_pool<detail::MaxFold, Channels>(std::forward<X>(x), options);
}

template <Format Channels = channels_first, Expr X>
auto sum_pool(X&& x, const PoolOptions& options) {
  return detail::make_pool<detail::SumFold, Channels>(std::forward<X>(x), options);
}

/// Integers truncate.
template <Format Channels = channels_first, Expr X>
auto avg_pool(X&& x, const PoolOptions& options) {
  return detail::make_pool<detail::AverageFold, Channels>(std::forward<X>(x), options);
}

}  // namespace WEFT_ISA
}  // namespace weft
