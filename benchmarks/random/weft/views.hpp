// A case's memory as weft's views. They have the case's own rank, and nothing else is known at compile time.
#pragma once

#include <algorithm>

#include "random/formulas.hpp"
#include "random/work.hpp"
#include "weft/weft.hpp"

namespace bench::random {

template <std::size_t Rank>
weft::Shape<Rank> fixed(const Shape& numbers) {
  weft::Shape<Rank> shape{};
  std::copy_n(numbers.begin(), Rank, shape.begin());
  return shape;
}

// Past the last operand it is the first again.
template <class T, std::size_t Rank>
[[gnu::noinline]] weft::View<const T, Rank> input_view(const Work& work, std::size_t place) {
  if (place >= work.inputs.size()) place = 0;
  const Operand& operand = work.operands[place];
  return {reinterpret_cast<const T*>(work.inputs[place]), fixed<Rank>(operand.shape), fixed<Rank>(operand.strides)};
}

template <class T, std::size_t Rank>
[[gnu::noinline]] weft::View<T, Rank> output_view(const Work& work) {
  return {reinterpret_cast<T*>(work.out), fixed<Rank>(work.output)};
}

// Times `y = Op::of(a, b, c, axes)`.
template <class Op, class T, class Result, std::size_t Rank, std::size_t Axes>
void assign_repeatedly(const Work& work, std::int64_t times) {
  struct {
    weft::View<Result, Rank> y;
    weft::View<const T, Rank> a, b, c;
    weft::Shape<Axes> axes;
  } v = {output_view<Result, Rank>(work), input_view<T, Rank>(work, 0), input_view<T, Rank>(work, 1),
         input_view<T, Rank>(work, 2), fixed<Axes>(work.axes)};
  repeat(
      times, &v, [&]() __attribute__((always_inline)) { weft::assign(v.y, Op::of(v.a, v.b, v.c, v.axes)); });
}

// Offers the form for the case's rank and number of axes, if the case is that operation on that type.
template <class Op, class T, class Result = T, std::size_t Rank = Op::least_rank, std::size_t Axes = Op::least_axes>
void offer_expression(const Work& work, Candidates& candidates) {
  if (is<T>(work, Op::name) && work.output.size() == Rank && work.axes.size() == Axes) {
    offer(candidates, work, "weft", "expression", assign_repeatedly<Op, T, Result, Rank, Axes>);
  } else if constexpr (Axes < std::min(Rank, Op::most_axes)) {
    offer_expression<Op, T, Result, Rank, Axes + 1>(work, candidates);
  } else if constexpr (Rank < 3) {
    offer_expression<Op, T, Result, Rank + 1>(work, candidates);
  }
}

template <std::size_t LeastAxes, std::size_t MostAxes>
struct WithAxes {
  static constexpr std::size_t least_rank = 1, least_axes = LeastAxes, most_axes = MostAxes;
};

#define BENCH_EXPRESSION(text, body)                                                                                   \
  static constexpr std::string_view name = text;                                                                       \
  [[gnu::always_inline]] static auto of(const auto& a, [[maybe_unused]] const auto& b, [[maybe_unused]] const auto& c, \
                                        [[maybe_unused]] const auto& axes) {                                           \
    return body;                                                                                                       \
  }

struct WeftFunctions {
  template <class T, class X>
  [[gnu::always_inline]] static auto cast(X&& x) {
    return weft::cast<T>(std::forward<X>(x));
  }
  template <class X>
  [[gnu::always_inline]] static auto relu(X&& x) {
    return weft::relu(std::forward<X>(x));
  }
  template <class... X>
  [[gnu::always_inline]] static auto where(X&&... x) {
    return weft::where(std::forward<X>(x)...);
  }
};

template <class F, class T>
struct FormulaExpression : WithAxes<0, 0> {
  BENCH_EXPRESSION(F::name, (F::template of<WeftFunctions, T>(a, b, c)))
};

template <class... Lists>
void offer_formulas(Work& work, Candidates& candidates) {
  for_each_formula<Lists...>([&]<class F, class T>() {
    offer_expression<FormulaExpression<F, T>, T, typename F::template Result<T>>(work, candidates);
  });
}

}  // namespace bench::random
