#pragma once

#include <type_traits>
#include <utility>

#include "weft/core/subscript.hpp"
#include "weft/ops/arithmetic.hpp"
#include "weft/ops/logic.hpp"
#include "weft/ops/views.hpp"
#include "weft/tensor/access.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

/// What `x(mask)` gives: assigning to it changes the elements where the mask is true. The value is a number, or
/// broadcasts to x's shape; it is not NumPy's list of one value for each true element.
template <class Destination, class Mask>
class Masked {
 public:
  Masked(Destination destination, Mask mask) : destination_(std::move(destination)), mask_(std::move(mask)) {
    if (!same_shape(destination_.shape(), mask_.shape())) {
      fail("mask", "the mask has shape ", Dims(mask_.shape()), " but the tensor ", Dims(destination_.shape()));
    }
  }

  // NOLINTBEGIN(misc-unconventional-assign-operator): there is nothing to chain.
  template <Operand E>
  void operator=(const E& value) const {
    constexpr std::size_t rank = operand_extents<E>.size();
    constexpr bool ok = rank == 0 || rank == rank_v<Destination>;
    static_assert(ok, "weft: a value assigned under a mask is a number or has the tensor's rank");
    if constexpr (ok && check_assigned_type<value_t<Destination>, E>()) {
      assign(destination_, weft::where(mask_, value, destination_));
    }
  }
  // NOLINTEND(misc-unconventional-assign-operator)

  void operator+=(const Operand auto& value) const { *this = destination_ + value; }
  void operator-=(const Operand auto& value) const { *this = destination_ - value; }
  void operator*=(const Operand auto& value) const { *this = destination_ * value; }
  void operator/=(const Operand auto& value) const { *this = destination_ / value; }

 private:
  Destination destination_;
  Mask mask_;
};

template <Expr X, class... Arguments>
WEFT_INLINE auto slice(X&& x, Arguments... arguments) {
  if constexpr (!(SubscriptArgument<Arguments> && ...)) {
    static_assert(never<X>,
                  "weft: a subscript is an integer, range(...), whole, newaxis or ellipsis, or else one bool mask");
    return Invalid{};
  } else if constexpr (!subscripts_fit(Slicing<Arguments...>::kinds, rank_v<X>)) {
    static_assert(never<X>, "weft: too many subscripts for this rank, or more than one ellipsis");
    return Invalid{};
  } else {
    return apply_view(Slicing<Arguments...>{{}, {to_subscript(arguments)...}}, std::forward<X>(x));
  }
}

template <class X, class Mask>
auto masked(X& x, Mask&& mask) {
  if constexpr (rank_v<X> != rank_v<Mask>) {
    static_assert(never<X>,
                  "weft: a mask must have the tensor's shape; to broadcast one, use x = where(mask, value, x)");
    return Invalid{};
  } else {
    return Masked(slice(x), hold(std::forward<Mask>(mask)));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// What `x(arguments...)` does.
template <Expr X, class... Arguments>
WEFT_INLINE decltype(auto) subscript(X&& x, Arguments&&... arguments) {
  if constexpr (detail::OneElement<rank_v<X>, Arguments...> && detail::InMemory<X>) {
    return detail::element_at<detail::checks_every_index>(x, arguments...);
  } else if constexpr (detail::OneElement<rank_v<X>, Arguments...>) {
    return detail::slice(std::forward<X>(x), arguments...).item();
  } else if constexpr (sizeof...(Arguments) == 1 && (detail::MaskArgument<Arguments> && ...) && detail::InMemory<X>) {
    return detail::masked(x, std::forward<Arguments>(arguments)...);
  } else {
    return detail::slice(std::forward<X>(x), arguments...);
  }
}

}  // namespace WEFT_ISA
}  // namespace weft
