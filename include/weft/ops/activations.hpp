#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "weft/expr/elementwise.hpp"
#include "weft/ops/subscript.hpp"
#include "weft/ops/views.hpp"
#include "weft/simd/exp.hpp"
#include "weft/simd/math/erf.hpp"
#include "weft/simd/math/exponential.hpp"
#include "weft/simd/math/logistic.hpp"

namespace weft {

struct GeluOptions {
  bool tanh_approx = false;
};

struct EluOptions {
  double alpha = 1;
  double scale = 1;
  double input_scale = 1;
};

struct SoftplusOptions {
  double beta = 1;
  double threshold = 20;  ///< the result is x itself where `beta * x` is above it
};

namespace detail::inline WEFT_ISA {

/// The sign rule of x times a factor in [0, 1].
struct Gated : Elementwise {
  static constexpr Signs sign(DType /*type*/, Signs x) { return {x.sign | Sign::zero, x.sign_bit_clear}; }
};

struct Gelu : Gated {
  static constexpr std::string_view name = "gelu";
  static constexpr int cost = 9;
  bool tanh_approx;

  template <class P>
  WEFT_INLINE P operator()(P x) const {
    if (!tanh_approx) return x * simd::normal_cdf(x);
    constexpr double slope = 1.5957691216057308;  // 2 sqrt(2 / pi), since (1 + tanh u) / 2 is sigmoid(2 u)
    return x * simd::sigmoid(x * simd::polynomial(x * x, slope, 0.044715 * slope));
  }
  void fields(auto& field) { field("tanh_approx", tanh_approx); }
  bool operator==(const Gelu&) const = default;
};

struct Silu : Gated {
  static constexpr std::string_view name = "silu";
  static constexpr int cost = 8;
  WEFT_INLINE auto operator()(auto x) const { return x * simd::sigmoid(x); }
};

struct HardSigmoid : Elementwise {
  static constexpr std::string_view name = "hardsigmoid";
  static constexpr int cost = 2;
  static constexpr Signs sign(DType /*type*/, Signs /*x*/) { return {Sign::non_negative, true}; }

  template <class P>
  WEFT_INLINE P operator()(P x) const {
    return simd::at_most(simd::at_least(x + simd::like<P>(3), P{}), simd::like<P>(6)) * simd::like<P>(1.0 / 6);
  }
};

struct HardSwish : Gated {
  static constexpr std::string_view name = "hardswish";
  static constexpr int cost = 3;

  template <class P>
  WEFT_INLINE P operator()(P x) const {
    constexpr double slope = 0.16666666666666669;  // 1/6 rounded up, so that the gate is shut at -3
    return x * simd::at_most(simd::at_least(simd::polynomial(x, 0.5, slope), P{}), simd::like<P>(1));
  }
};

struct Elu : Elementwise {
  static constexpr std::string_view name = "elu";
  static constexpr int cost = 10;
  double alpha = EluOptions{}.alpha;
  double scale = EluOptions{}.scale;
  double input_scale = EluOptions{}.input_scale;

  template <class P>
  WEFT_INLINE P operator()(P x) const {
    const P negative = simd::expm1(x * simd::like<P>(input_scale)) * simd::like<P>(scale * alpha);
    return simd::select(x < P{}, negative, x * simd::like<P>(scale));
  }
  void fields(auto& field) {
    field("alpha", alpha);
    field("scale", scale);
    field("input_scale", input_scale);
  }
  bool operator==(const Elu&) const = default;
};

struct Softplus : Elementwise {
  static constexpr std::string_view name = "softplus";
  static constexpr int cost = 14;
  double beta = SoftplusOptions{}.beta;
  double threshold = SoftplusOptions{}.threshold;

  template <class P>
  WEFT_INLINE P operator()(P x) const {
    const P scaled = x * simd::like<P>(beta);
    return simd::select(scaled > simd::like<P>(threshold), x, simd::softplus(scaled) * simd::like<P>(1 / beta));
  }
  void fields(auto& field) {
    field("beta", beta);
    field("threshold", threshold);
  }
  bool operator==(const Softplus&) const = default;
};

/// Its operands are x and the slope below zero.
struct LeakyRelu : Elementwise {
  static constexpr std::string_view name = "leaky_relu";
  static constexpr int cost = 2;
  WEFT_INLINE auto operator()(auto x, auto slope) const { return simd::select(x > decltype(x){}, x, x * slope); }
};

/// Whether prelu's weight may hold one value, or one for each channel.
constexpr bool fits_channels(const Dims& x, const Dims& weight) {
  return weight.size() == 0 || may_equal(weight[0], 1) || (x.size() > 1 && may_equal(weight[0], x[1]));
}

/// The weight with axes added or dropped at its end, so that its first is axis 1 of an operand of rank `Rank`.
template <std::size_t Rank, class Weight>
WEFT_INLINE auto along_channels(Weight&& weight) {
  if constexpr (rank_v < Weight >> Rank) {
    return weft::squeeze(std::forward<Weight>(weight), 0);
  } else if constexpr (rank_v<Weight> == 0 || rank_v<Weight> + 1 >= Rank) {
    return hold(std::forward<Weight>(weight));
  } else {
    return along_channels<Rank>(hold(std::forward<Weight>(weight))(ellipsis, newaxis));
  }
}

/// An elementwise node whose first operand must be floating.
template <class Op, Expr X, class... More>
WEFT_INLINE auto make_activation(const Op& op, X&& x, More... more) {
  if constexpr (!AnyInvalid<X> && !is_floating(dtype_v<value_t<X>>)) {
    static_assert(never<Op>, "weft: this activation needs floating elements; convert them with weft::cast<float>");
    return Invalid{};
  } else {
    return elementwise(op, std::forward<X>(x), more...);
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// `x / 2 * (1 + erf(x / sqrt(2)))`, or its approximation by tanh.
template <Expr X>
WEFT_INLINE auto gelu(X&& x, GeluOptions options = {}) {
  return detail::make_activation(detail::Gelu{{}, options.tanh_approx}, std::forward<X>(x));
}

/// `x * sigmoid(x)`.
template <Expr X>
WEFT_INLINE auto silu(X&& x) {
  return detail::make_activation(detail::Silu{}, std::forward<X>(x));
}

/// `clamp(x + 3, 0, 6) / 6`.
template <Expr X>
WEFT_INLINE auto hardsigmoid(X&& x) {
  return detail::make_activation(detail::HardSigmoid{}, std::forward<X>(x));
}

/// `x * hardsigmoid(x)`.
template <Expr X>
WEFT_INLINE auto hardswish(X&& x) {
  return detail::make_activation(detail::HardSwish{}, std::forward<X>(x));
}

/// `x < 0 ? scale * alpha * expm1(input_scale * x) : scale * x`.
template <Expr X>
WEFT_INLINE auto elu(X&& x, EluOptions options = {}) {
  return detail::make_activation(detail::Elu{{}, options.alpha, options.scale, options.input_scale},
                                 std::forward<X>(x));
}

/// `log(1 + exp(beta * x)) / beta`.
template <Expr X>
WEFT_INLINE auto softplus(X&& x, SoftplusOptions options = {}) {
  return detail::make_activation(detail::Softplus{{}, options.beta, options.threshold}, std::forward<X>(x));
}

/// `x > 0 ? x : alpha * x`.
template <Expr X>
WEFT_INLINE auto leaky_relu(X&& x, double alpha = 0.01) {
  return detail::make_activation(detail::LeakyRelu{}, std::forward<X>(x), alpha);
}

/// `x > 0 ? x : weight * x`, where the weight has one value, or one for each position on axis 1.
template <Expr X, Expr Weight>
auto prelu(X&& x, Weight&& weight) {
  if constexpr (detail::AnyInvalid<X, Weight>) {
    return Invalid{};
  } else if constexpr (!is_floating(dtype_v<value_t<X>>)) {
    return detail::make_activation(detail::LeakyRelu{}, std::forward<X>(x));
  } else if constexpr (rank_v<Weight> > 1 || !detail::fits_channels(extents_v<X>, extents_v<Weight>)) {
    static_assert(detail::never<X>,
                  "weft::prelu: the weight does not fit; give one value, or one for each channel on axis 1");
    return Invalid{};
  } else {
    if (!detail::fits_channels(x.shape(), weight.shape())) {
      detail::fail("prelu", "weight ", Dims(weight.shape()), " has neither one value nor one for each channel of ",
                   Dims(x.shape()));
    }
    return detail::elementwise(detail::LeakyRelu{}, std::forward<X>(x),
                               detail::along_channels<rank_v<X>>(std::forward<Weight>(weight)));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft
