#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "weft/expr/node.hpp"
#include "weft/ops/arithmetic.hpp"
#include "weft/ops/cast.hpp"
#include "weft/ops/math.hpp"
#include "weft/ops/reshape.hpp"
#include "weft/ops/spatial.hpp"

namespace weft {

struct NormOptions {
  double eps = 1e-5;
};

namespace detail::inline WEFT_ISA {

/// Its operands are x, mean, variance, gamma and beta. The last two may be scalars.
template <Format Channels>
struct BatchNorm : Operator {
  static constexpr OpKind kind = OpKind::composite;
  static constexpr std::string_view name = "batch_norm";
  double eps = NormOptions{}.eps;

  static constexpr bool fits(const Dims& x, const Dims& parameter) {
    return parameter.size() == 0 || may_equal(parameter[0], x[channel_axis(Channels, x.size())]);
  }

  template <class... Parameters>
  static constexpr Dims extents(const Dims& x, const Parameters&... /*parameters*/) {
    return x;
  }

  template <class... Parameters>
  Dims shape(const Dims& x, const Parameters&... parameters) const {
    if (!(eps >= 0)) fail(name, "eps must not be negative, but is ", eps);
    for (const Dims& parameter : {parameters...}) {
      if (!fits(x, parameter)) fail(name, "parameter ", parameter, " does not have one value for each channel of ", x);
    }
    return x;
  }

  /// The mean goes first, so that data far from zero keeps its digits. Reshaping the scale computes it only once.
  template <class X>
  auto expand(X x, auto mean, auto variance, auto gamma, auto beta) const {
    const auto per_channel = []<class P>(P parameter) {
      constexpr std::size_t rank = rank_v<X> - channel_axis(Channels, rank_v<X>);
      if constexpr (rank_v<P> == 0) {
        return parameter;
      } else {
        Shape<rank> shape = Dims::filled(rank, 1).template fixed<rank>();
        shape[0] = parameter.shape()[0];
        return weft::reshape(std::move(parameter), shape);
      }
    };
    auto scale = per_channel(std::move(gamma) / weft::sqrt(std::move(variance) + eps));
    return (std::move(x) - per_channel(std::move(mean))) * std::move(scale) + per_channel(std::move(beta));
  }

  void fields(auto& field) {
    field.fixed("axis", Channels == Format::channels_last ? -1 : 1);
    field("eps", eps);
  }
  bool operator==(const BatchNorm&) const = default;
};

template <class P>
concept ChannelParameter = Number<P> || rank_v<P>
== 1;

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// `(x - mean) / sqrt(variance + eps) * gamma + beta` for each channel, as in inference. Gamma and beta may be numbers.
template <Format Channels = channels_first, Expr X, Expr Mean, Expr Variance, Operand Gamma, Operand Beta>
auto batch_norm(X&& x, Mean&& mean, Variance&& variance, Gamma&& gamma, Beta&& beta, NormOptions options = {}) {
  using Op = detail::BatchNorm<Channels>;
  using detail::ChannelParameter;
  constexpr DType type = detail::promoted_type<X, Mean, Variance, Gamma, Beta>();
  if constexpr (detail::AnyInvalid<X, Mean, Variance, Gamma, Beta>) {
    return Invalid{};
  } else if constexpr (!is_floating(dtype_v<value_t<X>>) || !is_floating(type)) {
    static_assert(detail::never<X>,
                  "weft::batch_norm: the elements must be floating; convert them with weft::cast<float>");
    return Invalid{};
  } else if constexpr (rank_v<X> < 2 || !(ChannelParameter<Mean> && ChannelParameter<Variance> &&
                                          ChannelParameter<Gamma> && ChannelParameter<Beta>)) {
    static_assert(
        detail::never<X>,
        "weft::batch_norm: the ranks do not fit; give the input a batch and a channel axis, and each parameter rank 1");
    return Invalid{};
  } else if constexpr (!Op::fits(extents_v<X>, extents_v<Mean>) || !Op::fits(extents_v<X>, extents_v<Variance>) ||
                       !Op::fits(extents_v<X>, detail::operand_extents<Gamma>) ||
                       !Op::fits(extents_v<X>, detail::operand_extents<Beta>)) {
    static_assert(detail::never<X>,
                  "weft::batch_norm: a parameter has another static extent than the channel axis; give it one value "
                  "for each channel");
    return Invalid{};
  } else {
    using Real = TypeOf<computed_in(type)>;
    return detail::converting_node<type, computed_in(type)>(
        Op{{}, options.eps}, std::forward<X>(x), std::forward<Mean>(mean), std::forward<Variance>(variance),
        detail::hold_operand<Real>(Op::name, std::forward<Gamma>(gamma)),
        detail::hold_operand<Real>(Op::name, std::forward<Beta>(beta)));
  }
}

/// With gamma 1 and beta 0.
template <Format Channels = channels_first, Expr X, Expr Mean, Expr Variance>
auto batch_norm(X&& x, Mean&& mean, Variance&& variance, NormOptions options = {}) {
  return weft::batch_norm<Channels>(std::forward<X>(x), std::forward<Mean>(mean), std::forward<Variance>(variance), 1,
                                    0, options);
}

}  // namespace WEFT_ISA
}  // namespace weft
