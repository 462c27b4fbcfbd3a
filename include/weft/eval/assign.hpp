#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "weft/core/overlap.hpp"
#include "weft/eval/dense.hpp"
#include "weft/eval/flat.hpp"
#include "weft/eval/lower.hpp"
#include "weft/eval/small.hpp"
#include "weft/eval/terms.hpp"
#include "weft/rewrite/expand.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

template <class T, class E>
WEFT_NOINLINE void assign_planned(const Array& out, const E& e) {
  if (out.count() == 0 && !has_side_effects<E>) return;
  Schedule schedule;
  if constexpr (kernel_count < E >> 1) Lowering::note_kernels(schedule, e);
  Lowering::write<T>(schedule, out, e);
}

template <class Destination, class E>
WEFT_INLINE void assign_checked(Destination& destination, const E& e) {
  if constexpr (has_composite<E>) {
    assign_checked(destination, expand_composites(e));
  } else if constexpr (SmallTensor<Destination> && is_small_tree<E>) {
    assign_small(destination, e);
  } else if constexpr (SmallTensor<Destination> && SmallSlice<E> && all_static(extents_v<E>)) {
    assign_checked(destination, hold(e));
  } else {
    if constexpr (kernel_count<E> + count_nodes<E, OpKind::view, OpKind::reshape> == 0 &&
                  (!TakesAnyShape<E> || rank_v<Destination> == 1) && !has_invariant<E> &&
                  operator_count<E> < 2 * most_inlined_operators) {
      if (assign_flat(destination, e) || assign_channels(destination, e)) return;
    }
    if (assign_dense(destination, e)) return;
    assign_planned<value_t<Destination>>(array_of(destination), e);
  }
}

template <class Destination, class E>
WEFT_INLINE void check_destination(const Destination& destination, const E& e) {
  constexpr std::size_t extra_axes = rank_v<Destination> - rank_v<E>;
  bool fits = true;
  WEFT_UNROLL
  for (std::size_t axis = 0; axis != rank_v<E>; ++axis) {
    fits &= e.shape()[axis] == destination.shape()[extra_axes + axis] || e.shape()[axis] == 1;
  }
  if (!fits)
    fail("assign", "shape ", Dims(e.shape()), " does not broadcast to the destination's ", Dims(destination.shape()));
  if (!destination.is_contiguous() && repeats_elements(destination.layout())) {
    fail("assign", "the destination's layout ", destination.layout(), " reaches some elements more than once");
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Writes `value`, which broadcasts, to the destination's elements, as if all of it were read first.
template <detail::InMemory Destination, Operand E>
WEFT_INLINE void assign(Destination&& destination, const E& value) {
  using T = value_t<Destination>;
  if constexpr (!detail::Writable<Destination&>) {
    static_assert(detail::never<E>,
                  "weft: the destination is read-only, as a Constant, a const tensor, a broadcast and their slices "
                  "are; write to a copy from weft::eval");
  } else if constexpr (!detail::check_assigned_type<T, E>()) {
    return;
  } else if constexpr (Number<E>) {
    detail::check_destination(destination, detail::Scalar<T>{});
    detail::assign_checked(destination, detail::hold_operand<T>("assign", value));
  } else if constexpr (!detail::may_stretch(extents_v<E>, extents_v<Destination>)) {
    static_assert(
        detail::never<E>,
        "weft: the value has more axes than the destination, or other static extents; slice, reduce or reshape it");
  } else {
    detail::check_destination(destination, value);
    detail::assign_checked(destination, value);
  }
}

/// Evaluates an expression into a new tensor, which keeps its static extents.
template <Expr E>
WEFT_INLINE auto eval(const E& e) {
  if constexpr (detail::AnyInvalid<E>) {
    return Invalid{};
  } else {
    return detail::TensorOf<E>(e);
  }
}

}  // namespace WEFT_ISA
}  // namespace weft
