#pragma once

#include <cstddef>
#include <iterator>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

// The header that reports mistakes stands first, since an error starts with its trail of includes.
// clang-format off
#include "weft/weft.hpp"
#include "weft/graph/trace/traced.hpp"
#include "weft/graph/trace/operators.hpp"
#include "weft/graph/register_intrinsic.hpp"
// clang-format on

namespace weft {
inline namespace WEFT_ISA {

template <class T, std::size_t Rank>
struct Input {
  std::string name;
  Shape<Rank> extents;
};

template <class Result>
struct NamedOutput {
  std::string name;
  Result value;
};

/// An argument of the function that `trace` runs. Any extent may be `dyn`.
template <Element T, std::size_t Rank, std::size_t Count = 0>
Input<T, Rank> input(std::string name, const Shape<Count>& extents) {
  static_assert(Count == Rank, "weft::input: the extents do not fit the rank; give one for each axis, or weft::dyn");
  return {std::move(name), Dims(extents).fixed<Rank>()};
}
template <Element T, std::size_t Rank, std::size_t Count>
Input<T, Rank> input(std::string name, const Extent (&extents)[Count]) {
  return weft::input<T, Rank>(std::move(name), detail::to_shape(extents));
}
/// With every extent `dyn`.
template <Element T, std::size_t Rank>
Input<T, Rank> input(std::string name) {
  return {std::move(name), Dims::filled(Rank, dyn).fixed<Rank>()};
}

/// Names a result of the function that `trace` runs.
template <Expr X>
auto output(std::string name, const X& x) {
  return NamedOutput<decltype(weft::eval(x))>{std::move(name), weft::eval(x)};
}

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

template <class Result>
void add_outputs(RecordingScope& scope, const std::string& name, const Result& result) {
  std::size_t place = 0;
  [[maybe_unused]] const auto add_next = [&](const auto& part) {
    add_outputs(scope, name + "_" + std::to_string(place++), part);
  };
  if constexpr (AnyInvalid<Result>) {
    return;
  } else if constexpr (Expr<Result>) {
    scope.add_output(name, traced_operand(scope.recording(), result));
  } else if constexpr (requires {
                         result.name;
                         result.value;
                       }) {
    add_outputs(scope, result.name, result.value);
  } else if constexpr (requires {
                         result.values;
                         result.indices;
                       }) {
    add_outputs(scope, name + "_values", result.values);
    add_outputs(scope, name + "_indices", result.indices);
  } else if constexpr (requires { std::begin(result); }) {
    for (const auto& part : result) add_next(part);
  } else if constexpr (requires { std::tuple_size<Result>::value; }) {
    std::apply([&](const auto&... parts) { (add_next(parts), ...); }, result);
  } else {
    static_assert(
        never<Result>,
        "weft::trace: the function must give a tensor, weft::output(name, tensor), or a tuple or list of those");
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Calls `function` once, with a Traced for each input, and gives the graph of what it computed.
template <class Function, class... T, std::size_t... Rank>
Graph trace(Function&& function, const Input<T, Rank>&... inputs) {
  detail::RecordingScope scope;
  std::tuple<Traced<T, Rank>...> arguments{
      Traced<T, Rank>(scope.add_input(inputs.name, {dtype_v<T>, inputs.extents}))...};
  detail::add_outputs(scope, "output", std::apply(std::forward<Function>(function), arguments));
  return scope.finish();
}

}  // namespace WEFT_ISA
}  // namespace weft
