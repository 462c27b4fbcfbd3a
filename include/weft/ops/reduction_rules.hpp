#pragma once

#include <concepts>
#include <limits>
#include <string_view>

#include "weft/core/dtype.hpp"
#include "weft/core/sign.hpp"
#include "weft/kernels/log_sum_exp.hpp"
#include "weft/kernels/moments.hpp"
#include "weft/kernels/positions.hpp"
#include "weft/kernels/reducers.hpp"
#include "weft/kernels/short_rows.hpp"

// Each reduction's rule: its kernel, the type in which that works, the type that the user gets, and what no elements
// give.

namespace weft::detail::inline WEFT_ISA {

/// For a reduction that combines values by `ValueFold`, and so can also fold a formula as that is computed.
template <class ValueFold, bool Averages = false>
struct FoldingRule {
  using Fold = ValueFold;
  template <class T>
  using Kernel = FoldReducer<Fold, T, Averages>;
  template <class T>
  static constexpr T of_nothing = Averages ? std::numeric_limits<T>::quiet_NaN() : Fold::template identity<T>;
  static constexpr bool folds_values = true, averages = Averages, finds_position = false, needs_elements = false;
  static constexpr Signs sign(Signs /*x*/) { return {}; }
  bool operator==(const FoldingRule&) const = default;
};

template <class ValueFold>
struct TotalRule : FoldingRule<ValueFold> {
  static constexpr std::string_view name = std::same_as<ValueFold, SumFold> ? "sum" : "prod";
  static constexpr DType result(DType x) {
    return is_floating(x) ? x : (is_unsigned(x) ? DType::uint64 : DType::int64);
  }
  static constexpr DType computed(DType x) { return computed_in(result(x)); }
};
using SumRule = TotalRule<SumFold>;
using ProductRule = TotalRule<ProductFold>;

struct MeanRule : FoldingRule<SumFold, true> {
  static constexpr std::string_view name = "mean";
  static constexpr DType result(DType x) { return floating(x); }
  static constexpr DType computed(DType x) { return computed_in(result(x)); }
};

/// The variance, or with `Root` the standard deviation, not yet rounded to a 16-bit float.
template <bool Root>
struct SpreadRule : MeanRule {
  static constexpr std::string_view name = Root ? "stddev" : "var";
  template <class T>
  using Kernel = DeviationReducer<T>;
  static constexpr bool folds_values = false;
  double correction = 0;

  static constexpr Signs sign(Signs /*x*/) { return Sign::non_negative; }
  static constexpr DType result(DType x) { return computed(x); }

  /// Rewrites the kernel's `count` results, each of `terms` values.
  template <class T>
  void finish(T* results, Index count, Index terms) const {
    const double freedom = static_cast<double>(terms) - correction;
    divide_deviations<Root>(results, count, static_cast<T>(freedom < 0 ? 0 : freedom));
  }
  bool operator==(const SpreadRule&) const = default;
};

struct LogSumExpRule : MeanRule {
  static constexpr std::string_view name = "logsumexp";
  template <class T>
  using Kernel = LogSumExpReducer<T>;
  template <class T>
  static constexpr T of_nothing = -std::numeric_limits<T>::infinity();
  static constexpr bool folds_values = false;
};

/// The type in which extremes of `type` are found.
constexpr DType ordered_in(DType type) { return type == DType::boolean ? DType::uint8 : computed_in(type); }

template <class ExtremeFold, bool NeedsElements = true>
struct ExtremeRule : FoldingRule<ExtremeFold> {
  static constexpr std::string_view name = std::same_as<ExtremeFold, MaxFold> ? "max" : "min";
  static constexpr bool needs_elements = NeedsElements;
  static constexpr Signs sign(Signs x) { return NeedsElements ? x : Signs{}; }
  static constexpr DType result(DType x) { return x; }
  static constexpr DType computed(DType x) { return ordered_in(x); }
};

template <class ExtremeFold>
struct PositionRule : ExtremeRule<ExtremeFold> {
  static constexpr std::string_view name = std::same_as<ExtremeFold, MaxFold> ? "argmax" : "argmin";
  template <class T>
  using Kernel = PositionReducer<ExtremeFold, T>;
  static constexpr bool folds_values = false, finds_position = true;
  static constexpr Signs sign(Signs /*x*/) { return Sign::non_negative; }
  static constexpr DType result(DType /*x*/) { return DType::int64; }
};

template <class ExtremeFold>
struct TruthRule : ExtremeRule<ExtremeFold, false> {
  static constexpr std::string_view name = std::same_as<ExtremeFold, MaxFold> ? "any" : "all";
};

}  // namespace weft::detail::inline WEFT_ISA
