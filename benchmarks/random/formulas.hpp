// The elementwise formulas, written once for all libraries. `L` has the functions that they spell differently.
#pragma once

#include <cstdint>
#include <string_view>

#include "random/case.hpp"

namespace bench::random {

template <class... T>
struct List {};

template <int Arity, class... T>
struct Formula {
  static constexpr int arity = Arity;
  static constexpr bool needs_positive_values = false;
  using Types = List<T...>;
  template <class Input>
  using Result = Input;
};

#define BENCH_FORMULA(text, body)                                                      \
  static constexpr std::string_view name = text;                                       \
  template <class L, class T>                                                          \
  [[gnu::always_inline]] static auto of(const auto& a, [[maybe_unused]] const auto& b, \
                                        [[maybe_unused]] const auto& c) {              \
    return body;                                                                       \
  }

struct Add : Formula<2, float, double, std::int32_t, std::int16_t> {
  BENCH_FORMULA("add", a + b)
};
struct MultiplyAdd : Formula<3, float, double, std::int32_t> {
  BENCH_FORMULA("multiply_add", (a * b + c))
};
struct Standardize : Formula<3, float> {
  static constexpr bool needs_positive_values = true;
  BENCH_FORMULA("standardize", (a - b) / c)
};
struct ScaledRelu : Formula<1, float> {
  BENCH_FORMULA("scaled_relu", L::relu(a* T{2} + T{1}))
};

struct Exp : Formula<1, float, double> {
  BENCH_FORMULA("exp", exp(a))
};
struct Log : Formula<1, float, double> {
  static constexpr bool needs_positive_values = true;
  BENCH_FORMULA("log", log(a))
};
struct Sin : Formula<1, float> {
  BENCH_FORMULA("sin", sin(a))
};
struct GatedTanh : Formula<2, float> {
  BENCH_FORMULA("gated_tanh", tanh(a) * b)
};
struct Distance : Formula<2, float> {
  BENCH_FORMULA("distance", sqrt(a* a + b * b))
};

struct ScaleBytes : Formula<1, std::uint8_t> {
  static constexpr bool needs_positive_values = true;
  template <class Input>
  using Result = float;
  BENCH_FORMULA("scale_bytes", L::template cast<float>(a) * (1.0F / 255))
};
struct ToFloat : Formula<1, double, std::int32_t> {
  template <class Input>
  using Result = float;
  BENCH_FORMULA("to_float", L::template cast<float>(a))
};
struct ToInt : Formula<1, float> {
  template <class Input>
  using Result = std::int32_t;
  BENCH_FORMULA("to_int", L::template cast<std::int32_t>(a))
};

struct Where : Formula<3, float, std::int32_t> {
  BENCH_FORMULA("where", L::where(a > b, a, c))
};
struct Greater : Formula<2, float> {
  template <class Input>
  using Result = bool;
  BENCH_FORMULA("greater", a > b)
};

struct Copy : Formula<1, float, double, std::uint8_t> {
  static constexpr bool needs_positive_values = true;
  BENCH_FORMULA("copy", a)
};

#undef BENCH_FORMULA

using Arithmetic = List<Add, MultiplyAdd, Standardize, ScaledRelu>;
using Maths = List<Exp, Log, Sin, GatedTanh, Distance>;
using Casts = List<ScaleBytes, ToFloat, ToInt>;
using Comparisons = List<Where, Greater>;
using Copies = List<Copy>;

// Calls `visit<F, T>()` for each formula F of the lists and each of its types T.
template <class... Lists, class Visit>
void for_each_formula(const Visit& visit) {
#ifdef __clang_analyzer__  // one type shows clang-tidy all the code
  const auto each_type = [&]<class F, class T, class... More>(F, List<T, More...>) {
    visit.template operator()<F, T>();
  };
#else
  const auto each_type = [&]<class F, class... T>(F, List<T...>) { (visit.template operator()<F, T>(), ...); };
#endif
  const auto each_formula = [&]<class... F>(List<F...>) { (each_type(F{}, typename F::Types{}), ...); };
  (each_formula(Lists{}), ...);
}

template <class T>
bool is(const Case& c, std::string_view operation) {
  return c.operation == operation && c.type == weft::dtype_v<T>;
}

}  // namespace bench::random
