// One line for each operator: its operands' tensor types and an expression of them.
#pragma once

#include <cstdint>
#include <utility>

#include "libraries/weft/tensors.hpp"

namespace bench {

template <class T = float>
using Vector = weft::Tensor<T, 1>;
template <class T = float>
using Matrix = weft::Tensor<T, 2>;
using Image = weft::Tensor<float, 4>;

template <class... Operands, class Formula, std::size_t... I>
Job assign_formula(const Problem& p, Formula formula, std::index_sequence<I...>) {
  using Result = decltype(formula(std::declval<const Operands&>()...));
  const auto with = [&](const Operands&... x) {
    return make_job(zeros<weft::rank_v<Result>, weft::value_t<Result>>(p.output), [=](auto& y) { y = formula(x...); });
  };
  return with(tensor<weft::rank_v<Operands>, weft::value_t<Operands>>(p.inputs[I])...);
}

template <class First = Vector<>, class... Rest, class Formula>
Idiom formula(const char* operation, Formula body) {
  return {operation, "y = f(x, ...)", [body](const Problem& p) {
            return assign_formula<First, Rest...>(p, body, std::index_sequence_for<First, Rest...>{});
          }};
}

template <class T = float, class Formula>
Idiom binary(const char* operation, Formula body) {
  return formula<Vector<T>, Vector<T>>(operation, body);
}

}  // namespace bench
