#pragma once

// The words in which the tables are written. Each entry is one instantiation, and costs compile time.

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <weft/weft.hpp>

#include "conformance/call.hpp"

namespace conformance {

using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using f16 = weft::float16;
using bf16 = weft::bfloat16;
using f32 = float;
using f64 = double;

template <class T, std::size_t Rank = 3>
using In = weft::View<T, Rank>;

template <class X>
using Value = weft::value_t<X>;

template <class View>
[[gnu::noinline]] View view_of(const Memory& memory) {
  return View(static_cast<Value<View>*>(memory.base), memory.layout);
}

/// The place for the next result.
template <class T, std::size_t Rank>
In<T, Rank> destination(Call& call, const weft::Shape<Rank>& shape) {
  return view_of<In<T, Rank>>(call.destination(weft::dtype_v<T>, shape));
}

template <weft::Expr... Results>
void give(Call& call, const Results&... results) {
  (weft::assign(destination<Value<Results>>(call, results.shape()), results), ...);
}

template <class Function, class... Operands, std::size_t... Number>
void apply(Call& call, std::index_sequence<Number...> /*numbers*/) {
  if constexpr (std::is_void_v<std::invoke_result_t<Function, Call&, Operands...>>) {
    Function{}(call, view_of<Operands>(call.operand(Number))...);
  } else {
    give(call, Function{}(call, view_of<Operands>(call.operand(Number))...));
  }
}

/// One entry. `function(call, operands...)` returns its result, or gives its results itself.
template <class... Operands, class Function>
void entry(const char* name, Function /*function*/) {
  add_entry(name, {{weft::dtype_v<Value<Operands>>, weft::rank_v<Operands>}...},
            [](Call& call) { apply<Function, Operands...>(call, std::index_sequence_for<Operands...>{}); });
}

/// One entry for each type, with operands of these ranks.
template <std::size_t... Ranks>
struct OfRanks {
  template <class... Types>
  static void entries(const char* name, auto function) {
    (of_type<Types>(name, function), ...);
  }

 private:
  template <class T>
  static void of_type(const char* name, auto function) {
    entry<In<T, Ranks>...>(name, function);
  }
};

template <class... Types>
void unary(const char* name, auto function) {
  OfRanks<3>::entries<Types...>(name, function);
}

template <class... Types>
void binary(const char* name, auto function) {
  OfRanks<3, 3>::entries<Types...>(name, function);
}

template <std::size_t Count>
weft::Shape<Count> axes(Call& call) {
  return call.numbers<Count>("axes");
}

template <std::size_t Rank>
weft::Shape<Rank> shape(Call& call) {
  return call.numbers<Rank>("shape");
}

inline weft::PerAxis per_axis(Call& call, const char* option) {
  weft::PerAxis numbers;
  for (const weft::Index number : call.integers(option)) numbers.push_back(number);
  return numbers;
}

}  // namespace conformance

/// The name and the function of an entry that passes its operands to weft::name.
#define FUNCTION(name) #name, [](Call&, const auto&... operands) { return weft::name(operands...); }

// The function of an entry: an expression of `call` and of the operands x, y and z.
#define OF_X(...) []([[maybe_unused]] Call& call, const auto& x) { return __VA_ARGS__; }
#define OF_XY(...) []([[maybe_unused]] Call& call, const auto& x, const auto& y) { return __VA_ARGS__; }
#define OF_XYZ(...) []([[maybe_unused]] Call& call, const auto& x, const auto& y, const auto& z) { return __VA_ARGS__; }
