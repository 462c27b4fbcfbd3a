#pragma once

#include <concepts>
#include <cstddef>
#include <string_view>
#include <utility>

#include "weft/expr/node.hpp"
#include "weft/kernels/map.hpp"
#include "weft/kernels/small_reduce.hpp"
#include "weft/ops/axes.hpp"
#include "weft/ops/bounds.hpp"
#include "weft/ops/cast.hpp"
#include "weft/ops/reduction_rules.hpp"
#include "weft/ops/reshape.hpp"

namespace weft {

struct KeepDims {};
/// Keeps the reduced axes, with extent 1.
inline constexpr KeepDims keepdims{};

template <class T>
struct Initial {
  T value;
};

struct Correction {
  double value;
};

inline namespace WEFT_ISA {

/// What `var` and `stddev` take off the number of terms: 0 by default as in NumPy, 1 for PyTorch's default.
constexpr Correction correction(double value) { return {value}; }

/// A value that joins every slice of `max` or `min`, which may then be empty.
template <Number T>
Initial<T> initial(T value) {
  return {value};
}

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

constexpr Dims reduced_shape(const Dims& shape, AxisSet axes, bool keep) {
  Dims result;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (keep || !holds(axes, axis)) result.push_back(holds(axes, axis) ? 1 : shape[axis]);
  }
  return result;
}

template <class Rule, AxisSet Known, std::size_t Count, bool Keep>
struct Reduce : Operator {
  using Fold = typename Rule::Fold;
  static constexpr OpKind kind = OpKind::reduction;
  static constexpr std::string_view name = Rule::name;
  static constexpr bool folds_values = Rule::folds_values;
  static constexpr bool runs_dense = true, stages_operand = true;
  AxisSet axes;
  [[no_unique_address]] Rule rule = {};

  static constexpr DType type(DType x) { return Rule::finds_position ? DType::int64 : x; }
  static constexpr Signs sign(DType /*type*/, Signs x) { return Rule::sign(x); }
  static constexpr Dims extents(const Dims& x) {
    return Known != unknown_axes ? reduced_shape(x, Known, Keep) : Dims::filled(x.size() - (Keep ? 0 : Count), dyn);
  }

  WEFT_INLINE Dims shape(const Dims& x) const {
    const AxisSet reduced = Known != unknown_axes ? Known : axes;
    for (std::size_t axis = 0; Rule::needs_elements && axis < x.size(); ++axis) {
      if (holds(reduced, axis) && x[axis] == 0) fail(name, "axis ", axis, " of shape ", x, " has no elements");
    }
    return reduced_shape(x, reduced, Keep);
  }

  template <class T>
  void run(const Array& out, const Dims& shape, const Source& source) const {
    const Reducer& reducer = Rule::template Kernel<T>::reducer;
    if (shape.product() == 0) {
      if constexpr (!Rule::needs_elements) fill<T>(out, Rule::template of_nothing<T>);
    } else if constexpr (requires { rule.finish(out.as<T>(), 0, 0); }) {
      Scratch scratch;
      const bool direct = out.layout.is_contiguous();
      const Array& results = direct ? out : temporary(scratch, out.type, out.shape());
      reduce(results, shape, axes, source, reducer);
      rule.finish(results.as<T>(), out.count(), shape.product() / out.count());
      if (!direct) copy<T>(out, results);
    } else {
      reduce(out, shape, axes, source, reducer);
    }
  }

  template <class T, std::size_t Rank, class Input, std::size_t InputRank>
  WEFT_INLINE bool run_dense(T* out, const Shape<Rank>& /*shape*/, const DenseOperand<Input, InputRank>& x) const {
    const Box box = box_around(x.shape(), Known != unknown_axes ? Known : axes);
    if (!reduce_dense<typename Rule::template Kernel<Input>>(out, x.data(), box)) return false;
    if constexpr (requires { rule.finish(out, 0, 0); }) rule.finish(out, box.planes * box.cols, box.rows);
    return true;
  }

  template <Dims X, class T>
    requires(Known != unknown_axes && folds_values)
  WEFT_INLINE static void run_small(T* out, const T* x) {
    SmallReduce<Fold, X, Known>::template run<Rule::averages>(out, x);
  }

  void fields(auto& field) {
    field(Rule::finds_position ? "axis" : "axes", axes);
    field.fixed("keepdims", Keep);
    if constexpr (name == "max" || name == "min") field.fixed("allow_empty", !Rule::needs_elements);
    if constexpr (requires { rule.correction; }) field("correction", rule.correction);
  }
  bool operator==(const Reduce&) const = default;
};

template <class Rule, Expr X, class Axes, class... Options>
WEFT_INLINE auto reduction_by(const Rule& rule, X&& x, const Axes& axes, Options... /*options*/) {
  if constexpr (AnyInvalid<X>) {
    return Invalid{};
  } else if constexpr (!check_axes<Axes, rank_v<X>>()) {
    return Invalid{};
  } else if constexpr (!(std::same_as<Options, KeepDims> && ...)) {
    static_assert(never<X>, "weft: only weft::keepdims may follow the axes; several axes go in braces");
    return Invalid{};
  } else {
    using Given = AxesOf<Axes, rank_v<X>>;
    constexpr DType type = dtype_v<value_t<X>>;
    const Reduce<Rule, Given::known, Given::count, (sizeof...(Options) > 0)> op{{}, Given::set(Rule::name, axes), rule};
    return converting_node<Rule::result(type), Rule::computed(type)>(op, std::forward<X>(x));
  }
}

template <class Rule, Expr X, class Axes, class... Options>
WEFT_INLINE auto make_reduction(X&& x, const Axes& axes, Options... options) {
  return reduction_by(Rule{}, std::forward<X>(x), axes, options...);
}

template <class Fold, Expr X, class Axes, class... Options>
WEFT_INLINE auto make_extreme(X&& x, const Axes& axes, Options... options) {
  return make_reduction<ExtremeRule<Fold>>(std::forward<X>(x), axes, options...);
}
template <class Fold, Expr X, class Axes, class T, class... Options>
auto make_extreme(X&& x, const Axes& axes, Initial<T> initial, Options... options) {
  using Join = std::conditional_t<std::same_as<Fold, MaxFold>, Maximum, Minimum>;
  return elementwise(Join{}, make_reduction<ExtremeRule<Fold, false>>(std::forward<X>(x), axes, options...),
                     checked_number<TypeOf<computed_in(dtype_v<value_t<X>>)>>("initial", initial.value));
}
template <class Fold, Expr X, class Axes, class T>
auto make_extreme(X&& x, const Axes& axes, KeepDims keep, Initial<T> initial) {
  return make_extreme<Fold>(std::forward<X>(x), axes, initial, keep);
}

template <class Fold, Expr X, class Axes, class... Options>
auto make_truth(X&& x, const Axes& axes, Options... options) {
  return make_reduction<TruthRule<Fold>>(as_type<DType::boolean>(std::forward<X>(x)), axes, options...);
}

/// Over all axes it gives the position in the flattened tensor.
template <class Fold, Expr X, class Axes, class... Options>
auto make_position(X&& x, const Axes& axes, Options... options) {
  if constexpr (std::same_as<Axes, AllAxes>) {
    auto flat = make_reduction<PositionRule<Fold>>(make_node(Reshape<1>{{}, {-1}}, std::forward<X>(x)), 0, options...);
    if constexpr (sizeof...(Options) == 0) {
      return flat;
    } else {
      return weft::reshape(std::move(flat), Dims::filled(rank_v<X>, 1).template fixed<rank_v<X>>());
    }
  } else if constexpr (requires { requires AxesOf<Axes, rank_v<X>>::count != 1; }) {
    static_assert(
        never<X>,
        "weft: argmax and argmin take one axis, or none for the flattened tensor; merge several with weft::reshape");
    return Invalid{};
  } else {
    return make_reduction<PositionRule<Fold>>(std::forward<X>(x), axes, options...);
  }
}

/// The variance, or with `Root` the standard deviation.
template <bool Root, Expr X, class Axes, class... Options>
WEFT_INLINE auto make_spread(X&& x, const Axes& axes, Correction correction, Options... options) {
  constexpr DType type = floating(dtype_v<value_t<X>>);
  SpreadRule<Root> rule;
  rule.correction = correction.value;
  auto node = reduction_by(rule, std::forward<X>(x), axes, options...);
  if constexpr (AnyInvalid<decltype(node)>) {
    return Invalid{};
  } else {
    return as_type<type>(std::move(node));
  }
}
template <bool Root, Expr X, class Axes, class... Options>
WEFT_INLINE auto make_spread(X&& x, const Axes& axes, Options... options) {
  return make_spread<Root>(std::forward<X>(x), axes, Correction{0}, options...);
}
template <bool Root, Expr X, class Axes>
WEFT_INLINE auto make_spread(X&& x, const Axes& axes, KeepDims keep, Correction correction) {
  return make_spread<Root>(std::forward<X>(x), axes, correction, keep);
}

template <class T>
inline constexpr bool is_reduction_option = std::same_as<T, KeepDims> || std::same_as<T, Correction>;
template <class T>
inline constexpr bool is_reduction_option<Initial<T>> = true;

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

// Each takes no axes (meaning all), one, a braced list or `axis<...>`, and then its options.
#define WEFT_REDUCTION(name, implementation)                                                     \
  template <Expr X, class... Options>                                                            \
    requires(detail::is_reduction_option<Options> && ...)                                        \
  WEFT_INLINE auto name(X&& x, Options... options) {                                             \
    return detail::implementation(std::forward<X>(x), detail::AllAxes{}, options...);            \
  }                                                                                              \
  template <Expr X, class Axes = detail::NoAxes, class... Options>                               \
    requires(!detail::is_reduction_option<Axes>)                                                 \
  WEFT_INLINE auto name(X&& x, const Axes& axes, Options... options) {                           \
    if constexpr (detail::AnyInvalid<X>) {                                                       \
      return Invalid{};                                                                          \
    } else if constexpr (!detail::check_axes<Axes, rank_v<X>>()) { /* here, for a short error */ \
      return Invalid{};                                                                          \
    } else {                                                                                     \
      return detail::implementation(std::forward<X>(x), axes, options...);                       \
    }                                                                                            \
  }                                                                                              \
  template <Expr X, std::size_t Count, class... Options>                                         \
  WEFT_INLINE auto name(X&& x, const Extent(&axes)[Count], Options... options) {                 \
    return detail::implementation(std::forward<X>(x), detail::to_shape(axes), options...);       \
  }

/// Bools and integers are summed and multiplied in 64 bits.
WEFT_REDUCTION(sum, make_reduction<detail::SumRule>)
WEFT_REDUCTION(prod, make_reduction<detail::ProductRule>)
WEFT_REDUCTION(mean, make_reduction<detail::MeanRule>)
/// The squared deviations from the mean, over their number less `correction(c)`.
WEFT_REDUCTION(var, make_spread<false>)
WEFT_REDUCTION(stddev, make_spread<true>)
/// `log(sum(exp(x)))`, without overflow.
WEFT_REDUCTION(logsumexp, make_reduction<detail::LogSumExpRule>)
/// NaN wins. An empty slice is an error, unless `initial(value)` is given.
WEFT_REDUCTION(max, make_extreme<detail::MaxFold>)
WEFT_REDUCTION(min, make_extreme<detail::MinFold>)
/// The first position on a tie, and the first NaN wins.
WEFT_REDUCTION(argmax, make_position<detail::MaxFold>)
WEFT_REDUCTION(argmin, make_position<detail::MinFold>)
WEFT_REDUCTION(any, make_truth<detail::MaxFold>)
WEFT_REDUCTION(all, make_truth<detail::MinFold>)
#undef WEFT_REDUCTION

}  // namespace WEFT_ISA
}  // namespace weft
