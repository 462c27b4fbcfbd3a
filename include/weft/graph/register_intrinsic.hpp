#pragma once

#include <memory>
#include <string>
#include <utility>

#include "weft/graph/intrinsics.hpp"
#include "weft/graph/kernels/element_loop.hpp"
#include "weft/ops/intrinsic.hpp"

namespace weft {
inline namespace WEFT_ISA {

/// A function that knows the name under which it was registered.
template <class Function>
struct NamedFunction {
  std::string registered_name;
  Function function;

  template <class... Arguments>
  auto operator()(Arguments... arguments) const -> decltype(function(arguments...)) {
    return function(arguments...);
  }
};

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

template <Effects Has, class Function, class Result, class... Arguments>
void add_typed_intrinsic(const std::string& name, const Function& function, Result (* /*signature*/)(Arguments...)) {
  static_assert(
      sizeof...(Arguments) > 0 && (is_element<Result> && ... && is_element<Arguments>),
      "weft::register_intrinsic: the signature needs an argument, and element types only; write it as float(float)");
  using Each = Intrinsic<Result, Sign::any, Effects::some, Function, Arguments...>;
  using Pure = Intrinsic<Result, Sign::any, Has, Function, Arguments...>;
  const auto each = std::make_shared<const Each>(Each{{}, function});
  add_intrinsic({name,
                 dtype_v<Result>,
                 {dtype_v<Arguments>...},
                 ElementLoop<Each, Arguments...>::run,
                 ElementLoop<Pure, Arguments...>::run,
                 each,
                 std::make_shared<const Pure>(Pure{{}, function}),
                 [each](const void* type, const void* other) {
                   return type == &type_tag<Function> && *each == Each{{}, *static_cast<const Function*>(other)};
                 }});
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Lets graphs call `function` by `name`, for a `Signature` such as `float(float, int)`. `trace` recognises the
/// function itself if it is trivially copyable, and what this returns always. With `side_effects` it never meets
/// batches.
template <class Signature, Effects Has = Effects::none, class Function>
NamedFunction<Function> register_intrinsic(std::string name, Function function) {
  detail::add_typed_intrinsic<Has>(name, function, static_cast<Signature*>(nullptr));
  return {std::move(name), std::move(function)};
}

}  // namespace WEFT_ISA
}  // namespace weft
