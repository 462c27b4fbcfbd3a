#pragma once

#include <cstddef>
#include <utility>

#include "weft/core/config.hpp"

// A node's operands. std::tuple would multiply the compile time of every expression.

namespace weft::detail::inline WEFT_ISA {

template <std::size_t I, class T>
struct Slot {
  T value;
};

template <class Numbers, class... T>
struct TupleOf;

template <std::size_t... I, class... T>
struct TupleOf<std::index_sequence<I...>, T...> : Slot<I, T>... {
  template <class Function>
  WEFT_INLINE decltype(auto) apply(const Function& function) const {
    return function(Slot<I, T>::value...);
  }
};

template <class... T>
using Tuple = TupleOf<std::index_sequence_for<T...>, T...>;

/// A tuple that is copied, moved, destroyed and walked by a call. Inline code for those holds the whole subtree at each
/// level, and so grows with the square of an expression's size.
template <class Base>
struct OutOfLine : Base {
  template <class... T>
  WEFT_INLINE explicit OutOfLine(std::in_place_t /*tag*/, T&... values) : Base{{std::move(values)}...} {}
  WEFT_NOINLINE OutOfLine(const OutOfLine&) = default;
  WEFT_NOINLINE OutOfLine(OutOfLine&&) noexcept = default;
  WEFT_NOINLINE ~OutOfLine() = default;

  template <class Function>
  WEFT_NOINLINE decltype(auto) apply(const Function& function) const {
    return Base::apply(function);
  }
};

template <std::size_t I, class T>
WEFT_INLINE const T& slot(const Slot<I, T>& tuple) {
  return tuple.value;
}

}  // namespace weft::detail::inline WEFT_ISA
