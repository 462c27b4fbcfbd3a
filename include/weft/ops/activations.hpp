#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "weft/expr/elementwise.hpp"
#include "weft/ops/reshape.hpp"
#include "weft/simd/exp.hpp"
#include "weft/simd/math/erf.hpp"
#include "weft/simd/math/exponential.hpp"
#include "weft/simd/math/log.hpp"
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
    constexpr double root_of_two_over_pi = 0.7978845608028654;
    return x * simd::sigmoid_of_twice(x * simd::polynomial(x * x, root_of_two_over_pi, 0.044715 * root_of_two_over_pi));
  }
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
  WEFT_INLINE auto operator()(auto x) const { return x * HardSigmoid{}(x); }
};

struct Elu : Elementwise {
  static constexpr std::string_view name = "elu";
  static constexpr int cost = 10;
  double alpha;
  double scale;
  double input_scale;

  template <class P>
  WEFT_INLINE P operator()(P x) const {
    const P negative = simd::expm1(x * simd::like<P>(input_scale)) * simd::like<P>(scale * alpha);
    return simd::select(x < P{}, negative, x * simd::like<P>(scale));
  }
  bool operator==(const Elu&) const = default;
};

struct Softplus : Elementwise {
  static constexpr std::string_view name = "softplus";
  static constexpr int cost = 20;
  double beta;
  double threshold;

  template <class P>
  WEFT_INLINE P operator()(P x) const {
    const P scaled = x * simd::like<P>(beta);
    const P smooth = simd::at_least(scaled, P{}) + simd::log1p(simd::exp(-simd::abs(scaled)));
    return simd::select(scaled > simd::like<P>(threshold), x, smooth / simd::like<P>(beta));
  }
  bool operator==(const Softplus&) const = default;
};

/// Its operands are x and the slope below zero.
struct LeakyRelu : Elementwise {
  static constexpr std::string_view name = "leaky_relu";
  static constexpr int cost = 2;
  WEFT_INLINE auto operator()(auto x, auto slope) const { return simd::select(x > decltype(x){}, x, x * slope); }
};

/// A leaky relu with one slope for each channel, or one for all.
struct Prelu : Operator {
  static constexpr OpKind kind = OpKind::composite;
  static constexpr std::string_view name = "prelu";

  static constexpr bool fits(const Dims& x, const Dims& weight) {
    return weight.size() == 0 || may_equal(weight[0], 1) || (x.size() > 1 && may_equal(weight[0], x[1]));
  }
  static constexpr DType type(DType x, DType weight) { return promote(x, weight); }
  static constexpr Dims extents(const Dims& x, const Dims& /*weight*/) { return x; }

  static Dims shape(const Dims& x, const Dims& weight) {
    if (!fits(x, weight)) fail(name, "weight ", weight, " has neither one value nor one for each channel of ", x);
    return x;
  }

  template <class X, class Weight>
  auto expand(X x, Weight weight) const {
    constexpr std::size_t rank = rank_v < X >> 1 ? rank_v<X> - 1 : 0;
    Shape<rank> shape = Dims::filled(rank, 1).template fixed<rank>();
    if constexpr (rank > 0) shape[0] = weight.size();
    return elementwise(LeakyRelu{}, std::move(x), weft::reshape(std::move(weight), shape));
  }
};

/// An elementwise node whose first operand must be floating.
template <class Op, Expr X, class... More>
WEFT_INLINE auto activation(const Op& op, X&& x, More... more) {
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
  return detail::activation(detail::Gelu{{}, options.tanh_approx}, std::forward<X>(x));
}

/// `x * sigmoid(x)`.
template <Expr X>
WEFT_INLINE auto silu(X&& x) {
  return detail::activation(detail::Silu{}, std::forward<X>(x));
}

/// `clamp(x + 3, 0, 6) / 6`.
template <Expr X>
WEFT_INLINE auto hardsigmoid(X&& x) {
  return detail::activation(detail::HardSigmoid{}, std::forward<X>(x));
}

/// `x * hardsigmoid(x)`.
template <Expr X>
WEFT_INLINE auto hardswish(X&& x) {
  return detail::activation(detail::HardSwish{}, std::forward<X>(x));
}

/// `x < 0 ? scale * alpha * expm1(input_scale * x) : scale * x`.
template <Expr X>
WEFT_INLINE auto elu(X&& x, EluOptions options = {}) {
  return detail::activation(detail::Elu{{}, options.alpha, options.scale, options.input_scale}, std::forward<X>(x));
}

/// `log(1 + exp(beta * x)) / beta`.
template <Expr X>
WEFT_INLINE auto softplus(X&& x, SoftplusOptions options = {}) {
  return detail::activation(detail::Softplus{{}, options.beta, options.threshold}, std::forward<X>(x));
}

/// `x > 0 ? x : alpha * x`.
template <Expr X>
WEFT_INLINE auto leaky_relu(X&& x, double alpha = 0.01) {
  return detail::activation(detail::LeakyRelu{}, std::forward<X>(x), alpha);
}

/// `x > 0 ? x : weight * x`, where the weight has one value, or one for each position on axis 1.
template <Expr X, Expr Weight>
auto prelu(X&& x, Weight&& weight) {
  if constexpr (detail::AnyInvalid<X, Weight>) {
    return Invalid{};
  } else if constexpr (!is_floating(dtype_v<value_t<X>>)) {
    return detail::activation(detail::LeakyRelu{}, std::forward<X>(x));
  } else if constexpr (rank_v<Weight> > 1 || !detail::Prelu::fits(extents_v<X>, extents_v<Weight>)) {
    static_assert(detail::never<X>, "weft::prelu: the weight needs one value, or one for each channel on axis 1");
    return Invalid{};
  } else {
    return detail::make_node(detail::Prelu{}, std::forward<X>(x), std::forward<Weight>(weight));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft
