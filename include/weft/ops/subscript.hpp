#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

#include "weft/core/subscript.hpp"
#include "weft/ops/arithmetic.hpp"
#include "weft/ops/gather.hpp"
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
    static_assert(ok,
                  "weft: the value assigned under a mask has another rank than the tensor; give a number, or a value "
                  "of the tensor's rank");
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
WEFT_INLINE auto make_slice(X&& x, Arguments... arguments) {
  if constexpr (!(SubscriptArgument<Arguments> && ...)) {
    static_assert(never<X>,
                  "weft: a subscript has the wrong type; give an integer, range(...), whole, newaxis, ellipsis or an "
                  "integer tensor, or else one bool mask");
    return Invalid{};
  } else if constexpr (!subscripts_fit(Slicing<Arguments...>::kinds, rank_v<X>)) {
    static_assert(
        never<X>,
        "weft: there are too many subscripts for this rank; give at most one for each axis, and one ellipsis");
    return Invalid{};
  } else {
    return apply_view(Slicing<Arguments...>{{}, {to_subscript(arguments)...}}, std::forward<X>(x));
  }
}

/// Where the integer tensors among some subscripts apply, once the other subscripts have sliced.
struct GatherPlan {
  AxisSet axes = 0;
  std::size_t place = 0;
  std::size_t positions[max_rank] = {};  ///< of the tensors among the subscripts
};

/// As in NumPy, an integer beside index tensors counts as one of them when deciding whether they are adjacent.
constexpr GatherPlan plan_gather(std::span<const Subscript> subscripts, const bool* is_tensor, std::size_t rank) {
  GatherPlan plan;
  std::size_t axis = 0;
  std::size_t groups = 0;
  bool in_group = false;
  for (std::size_t position = 0; position < subscripts.size(); ++position) {
    const SubscriptKind kind = subscripts[position].kind;
    const bool indexes = is_tensor[position] || kind == SubscriptKind::index;
    groups += indexes && !in_group ? 1 : 0;
    in_group = indexes;
    if (is_tensor[position]) {
      plan.positions[std::popcount(plan.axes)] = position;
      plan.axes |= 1U << axis;
    }
    axis += kind == SubscriptKind::ellipsis ? rank - axes_named(subscripts) : (kind == SubscriptKind::index ? 0 : 1);
  }
  plan.place = groups == 1 ? static_cast<std::size_t>(std::countr_zero(plan.axes)) : 0;
  return plan;
}

template <class Argument>
WEFT_INLINE auto whole_if_tensor(const Argument& argument) {
  if constexpr (IndexTensor<Argument>) {
    return whole;
  } else {
    return argument;
  }
}

template <class X, class... Arguments>
auto slice_and_gather(X&& x, const Arguments&... arguments) {
  auto sliced = make_slice(std::forward<X>(x), whole_if_tensor(arguments)...);
  if constexpr (AnyInvalid<decltype(sliced)>) {
    return Invalid{};
  } else {
    using Kinds = Slicing<decltype(whole_if_tensor(arguments))...>;
    constexpr std::array is_tensor = {IndexTensor<Arguments>...};
    constexpr GatherPlan plan = plan_gather(Kinds::kinds, is_tensor.data(), rank_v<X>);
    const Tuple<const Arguments*...> all = {{&arguments}...};
    return [&]<std::size_t... Number>(std::index_sequence<Number...>) {
      return make_gather<plan.axes, plan.place>(std::move(sliced), *slot<plan.positions[Number]>(all)...);
    }
    (std::make_index_sequence<std::popcount(plan.axes)>{});
  }
}

template <class X, class Mask>
auto make_masked(X& x, Mask&& mask) {
  if constexpr (rank_v<X> != rank_v<Mask>) {
    static_assert(never<X>,
                  "weft: a mask must have the tensor's shape; to broadcast one, use x = where(mask, value, x)");
    return Invalid{};
  } else {
    return Masked(make_slice(x), hold(std::forward<Mask>(mask)));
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
    return detail::make_slice(std::forward<X>(x), arguments...).item();
  } else if constexpr (sizeof...(Arguments) == 1 && (detail::MaskArgument<Arguments> && ...) && detail::InMemory<X>) {
    return detail::make_masked(x, std::forward<Arguments>(arguments)...);
  } else if constexpr ((detail::IndexTensor<Arguments> || ...)) {
    return detail::slice_and_gather(std::forward<X>(x), arguments...);
  } else {
    return detail::make_slice(std::forward<X>(x), arguments...);
  }
}

}  // namespace WEFT_ISA
}  // namespace weft
