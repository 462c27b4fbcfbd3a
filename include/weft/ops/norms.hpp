#pragma once

#include <concepts>
#include <cstddef>
#include <limits>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/core/subscript.hpp"
#include "weft/expr/node.hpp"
#include "weft/kernels/normalize.hpp"
#include "weft/ops/batch_norm.hpp"
#include "weft/ops/cast.hpp"

// The norms that measure their own statistics.

namespace weft {

struct RmsNormOptions {
  /// By default the machine epsilon of the type that it computes in, as in PyTorch.
  std::optional<double> eps = {};
};

namespace detail::inline WEFT_ISA {

template <class P>
concept OptionalOperand = Expr<P> || std::same_as<std::remove_cvref_t<P>, None>;

/// The rows of layer norm and RMS norm: the trailing axes.
template <bool Centred>
struct TrailingRows {
  static constexpr std::string_view name = Centred ? "layer_norm" : "rms_norm";
  Dims normalized;

  /// Checks x, and gives the shape that gamma and beta must have.
  const Dims& parameter_shape(const Dims& x) const {
    const std::size_t count = normalized.size();
    bool fits = count > 0 && count <= x.size();
    for (std::size_t skip = 0; fits && skip < count; ++skip) fits = may_equal(x.back(skip), normalized.back(skip));
    if (!fits) {
      fail(name, "normalized_shape ", normalized, " must be one or more of the last extents of ", x);
    }
    if (normalized.product() == 0) fail(name, "normalized_shape ", normalized, " has no elements");
    return normalized;
  }
  template <class T>
  NormPlan<T> plan(const Dims& /*x*/, T eps) const {
    return {normalized.product(), 1, 1, eps, Centred, nullptr, nullptr};
  }
  void fields(auto& field) { field.fixed("rank", normalized.size()); }
  bool operator==(const TrailingRows&) const = default;
};

/// The rows of group norm: some channels of one batch entry.
struct GroupRows {
  static constexpr std::string_view name = "group_norm";
  Index groups = 1;

  Dims parameter_shape(const Dims& x) const {
    if (groups < 1 || !may_divide(groups, x[1])) fail(name, groups, " groups do not divide the channels of ", x);
    return {x[1]};
  }
  template <class T>
  NormPlan<T> plan(const Dims& x, T eps) const {
    return {x[1] / groups, x.part(2, x.size()).product(), groups, eps, true, nullptr, nullptr};
  }
  void fields(auto& field) { field("groups", groups); }
  bool operator==(const GroupRows&) const = default;
};

/// Its operands are x, then gamma and beta where it has them.
template <class Rows, bool HasGamma, bool HasBeta>
struct RowNorm : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = Rows::name;
  static constexpr bool works_in_place = true, runs_dense = true;
  Rows rows;
  double eps = NormOptions{}.eps;

  template <class... Parameters>
  static constexpr Dims extents(const Dims& x, const Parameters&... /*parameters*/) {
    return x;
  }

  template <class... Parameters>
  void check(const Dims& x, const Parameters&... parameters) const {
    if (!(eps >= 0)) fail(name, "eps must not be negative, but is ", eps);
    [[maybe_unused]] const Dims& wanted = rows.parameter_shape(x);
    ((may_equal(parameters, wanted) ? void()
                                    : fail(name, "gamma and beta must have shape ", wanted, ", not ", parameters)),
     ...);
  }

  template <class... Parameters>
  Dims shape(const Dims& x, const Parameters&... parameters) const {
    check(x, parameters...);
    return x;
  }

  template <class T, class... Parameters>
  void run(const Array& out, const Array& x, const Parameters&... parameters) const {
    if (x.count() == 0) return;
    Scratch scratch;
    normalize(out, x, plan_for<T>(x.shape(), dense_elements<T>(scratch, parameters)...));
  }

  /// With weft::compiled it would miss the library's kernel.
  template <class T, std::size_t Rank>
  WEFT_INLINE bool run_dense(T* out, const Shape<Rank>& shape, const auto& x, const auto&... parameters) const {
    if constexpr (!Precompiled<T>)
      normalize_dense(out, x.data(), count_of(shape), plan_for<T>(shape, parameters.data()...));
    return !Precompiled<T>;
  }

  template <class T>
  WEFT_INLINE NormPlan<T> plan_for(const Dims& x, const auto*... parameters) const {
    const T* const given[2] = {parameters...};
    NormPlan<T> plan = rows.plan(x, static_cast<T>(eps));
    plan.gamma = HasGamma ? given[0] : nullptr;
    plan.beta = given[HasGamma ? 1 : 0];
    return plan;
  }

  void fields(auto& field) {
    rows.fields(field);
    field("eps", eps);
    if constexpr (name != "rms_norm") {
      field.fixed("has_gamma", HasGamma);
      field.fixed("has_beta", HasBeta);
    }
  }
  bool operator==(const RowNorm&) const = default;
};

template <class Op, Expr X, Expr... Parameters>
WEFT_INLINE auto norm_node(const Op& op, X&& x, Parameters&&... parameters) {
  constexpr DType type = promoted_type<X, Parameters...>();
  if constexpr (AnyInvalid<X, Parameters...>) {
    return Invalid{};
  } else if constexpr (!is_floating(dtype_v<value_t<X>>)) {
    static_assert(never<X>, "weft: a norm's elements must be floating; convert them with weft::cast<float>");
    return Invalid{};
  } else if constexpr (Op::name == GroupRows::name && (rank_v<X> < 2 || ((rank_v<Parameters> != 1) || ...))) {
    static_assert(never<X>, "weft::group_norm: the ranks do not fit; give an input [N, C, ...] and parameters [C]");
    return Invalid{};
  } else if constexpr (rank_v<X> == 0 || ((rank_v<Parameters> == 0 || rank_v<X> < rank_v<Parameters>) || ...)) {
    static_assert(never<X>,
                  "weft: the ranks do not fit a norm; give an input with at least one axis, and gamma and beta of the "
                  "normalized shape");
    return Invalid{};
  } else {
    return converting_node<type, computed_in(type)>(op, std::forward<X>(x), std::forward<Parameters>(parameters)...);
  }
}

template <class Rows, Expr X, class Gamma, class Beta>
WEFT_INLINE auto row_norm(const Rows& rows, double eps, X&& x, Gamma&& gamma, Beta&& beta) {
  const RowNorm<Rows, Expr<Gamma>, Expr<Beta>> op{{}, rows, eps};
  if constexpr (Expr<Gamma> && Expr<Beta>) {
    return norm_node(op, std::forward<X>(x), std::forward<Gamma>(gamma), std::forward<Beta>(beta));
  } else if constexpr (Expr<Gamma>) {
    return norm_node(op, std::forward<X>(x), std::forward<Gamma>(gamma));
  } else if constexpr (Expr<Beta>) {
    return norm_node(op, std::forward<X>(x), std::forward<Beta>(beta));
  } else {
    return norm_node(op, std::forward<X>(x));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// `(x - mean) / sqrt(variance + eps) * gamma + beta` over the trailing axes, whose extents `normalized_shape` repeats.
/// Gamma and beta have that shape, or are `none`.
template <Expr X, detail::OptionalOperand Gamma, detail::OptionalOperand Beta>
auto layer_norm(X&& x, const Dims& normalized_shape, Gamma&& gamma, Beta&& beta, NormOptions options = {}) {
  return detail::row_norm(detail::TrailingRows<true>{normalized_shape}, options.eps, std::forward<X>(x),
                          std::forward<Gamma>(gamma), std::forward<Beta>(beta));
}
template <Expr X, detail::OptionalOperand Gamma>
auto layer_norm(X&& x, const Dims& normalized_shape, Gamma&& gamma, NormOptions options = {}) {
  return detail::row_norm(detail::TrailingRows<true>{normalized_shape}, options.eps, std::forward<X>(x),
                          std::forward<Gamma>(gamma), none);
}
template <Expr X>
auto layer_norm(X&& x, const Dims& normalized_shape, NormOptions options = {}) {
  return detail::row_norm(detail::TrailingRows<true>{normalized_shape}, options.eps, std::forward<X>(x), none, none);
}

template <class Values>
struct NormStatistics {
  Values mean;
  Values rstd;  ///< `1 / sqrt(variance + eps)`
};

/// The statistics that `layer_norm` applies, as tensors in which the normalised axes have extent 1.
template <Expr X>
auto layer_norm_statistics(const X& x, const Dims& normalized_shape, NormOptions options = {}) {
  using T = value_t<X>;
  using Statistics = NormStatistics<std::conditional_t<detail::is_traced<X>, X, Tensor<T, rank_v<X>>>>;
  if constexpr (detail::AnyInvalid<decltype(weft::layer_norm(x, normalized_shape))>) {
    return NormStatistics<Invalid>{};
  } else if constexpr (is_short_float(dtype_v<T>)) {
    const auto wide = weft::layer_norm_statistics(weft::cast<float>(x), normalized_shape, options);
    return Statistics{weft::cast<T>(wide.mean), weft::cast<T>(wide.rstd)};
  } else if constexpr (detail::is_traced<X>) {
    return record_statistics(x, normalized_shape, options.eps);
  } else if constexpr (!detail::InMemory<X>) {
    return weft::layer_norm_statistics(eval(x), normalized_shape, options);
  } else {
    const detail::Array values = detail::array_of(x);
    detail::RowNorm<detail::TrailingRows<true>, false, false>{{}, {normalized_shape}, options.eps}.check(
        values.shape());
    Shape<rank_v<X>> shape = x.shape();
    for (std::size_t axis = shape.size() - normalized_shape.size(); axis < shape.size(); ++axis) shape[axis] = 1;
    Statistics result = {weft::empty<T>(shape), weft::empty<T>(shape)};
    detail::norm_statistics<T>(result.mean.data(), result.rstd.data(), values, normalized_shape.product(),
                               static_cast<T>(options.eps));
    return result;
  }
}

/// `x / sqrt(mean(x * x) + eps) * gamma` over the trailing axes.
template <Expr X, detail::OptionalOperand Gamma>
auto rms_norm(X&& x, const Dims& normalized_shape, Gamma&& gamma, RmsNormOptions options = {}) {
  using Real = std::conditional_t<std::same_as<value_t<X>, double>, double, float>;
  return detail::row_norm(detail::TrailingRows<false>{normalized_shape},
                          options.eps.value_or(std::numeric_limits<Real>::epsilon()), std::forward<X>(x),
                          std::forward<Gamma>(gamma), none);
}
template <Expr X>
auto rms_norm(X&& x, const Dims& normalized_shape, RmsNormOptions options = {}) {
  return weft::rms_norm(std::forward<X>(x), normalized_shape, none, options);
}

/// Normalises each of `groups` groups of channels of x [N, C, ...]. Gamma and beta are [C], or `none`.
template <Expr X, detail::OptionalOperand Gamma, detail::OptionalOperand Beta>
auto group_norm(X&& x, Extent groups, Gamma&& gamma, Beta&& beta, NormOptions options = {}) {
  return detail::row_norm(detail::GroupRows{groups}, options.eps, std::forward<X>(x), std::forward<Gamma>(gamma),
                          std::forward<Beta>(beta));
}
template <Expr X>
auto group_norm(X&& x, Extent groups, NormOptions options = {}) {
  return detail::row_norm(detail::GroupRows{groups}, options.eps, std::forward<X>(x), none, none);
}

}  // namespace WEFT_ISA
}  // namespace weft
