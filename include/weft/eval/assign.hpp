#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "weft/core/overlap.hpp"
#include "weft/eval/dense.hpp"
#include "weft/eval/lower.hpp"
#include "weft/eval/small.hpp"
#include "weft/eval/terms.hpp"
#include "weft/rewrite/expand.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

/// Points `stream` at each input of an elementwise tree. False unless each is one value, or is contiguous, as large as
/// the destination, and either apart from it or the very same elements.
template <class T, class E>
WEFT_INLINE bool open_flat(const E& e, Stream*& stream, const T* out, Index count) {
  if constexpr (IsNode<E>) {
    return e.operands.apply([&](const auto&... operands)
                                WEFT_INLINE_LAMBDA { return (open_flat(operands, stream, out, count) && ...); });
  } else if constexpr (IsScalar<E>) {
    return true;
  } else {
    // A repeated value is read before anything is written.
    constexpr bool one_value = all_static(extents_v<E>) && extents_v<E>.product() == 1;
    *stream++ = {reinterpret_cast<const std::byte*>(e.data()), 0, one_value};
    const bool in_place = static_cast<const void*>(e.data()) == out && sizeof(value_t<E>) == sizeof(T);
    return one_value ||
           (count_of(e.shape()) == count && e.is_contiguous() && (in_place || lies_apart(e, count, out, count)));
  }
}

/// The common small case, in one call of the fused loop and with no planning. False if it does not apply.
template <class Destination, class E, class T = value_t<Destination>>
WEFT_INLINE bool assign_flat(Destination& destination, const E& e) {
  const auto term = term_of(e);
  using Fused = FusedLoop<T, std::remove_const_t<decltype(term)>>;
  constexpr auto too_small_for_threads = static_cast<Index>(2 * cycles_worth_a_thread / Fused::cycles);
  Stream streams[decltype(term)::inputs + 1];
  Stream* next = streams;
  const Index count = destination.size();
  if (count > too_small_for_threads || !destination.is_contiguous() || !open_flat(e, next, destination.data(), count))
    return false;
  if constexpr (Fused::is_light) {
    Fused::template run_row<(decltype(term)::cost <= 5)>(term, streams, 0, destination.data(), count);
  } else {
    Fused::run(&term, streams, reinterpret_cast<std::byte*>(destination.data()), 0, 1, count);
  }
  return true;
}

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
    if constexpr (kernel_count<E> + count_nodes<E, OpKind::view, OpKind::reshape> == 0 && !TakesAnyShape<E> &&
                  !has_invariant<E>) {
      if (assign_flat(destination, e)) return;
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
                  "weft: the destination is read-only; a Constant, a const tensor and their slices cannot be written");
  } else if constexpr (!detail::check_assigned_type<T, E>()) {
    return;
  } else if constexpr (Number<E>) {
    detail::check_destination(destination, detail::Scalar<T>{});
    detail::assign_checked(destination, detail::hold_operand<T>("assign", value));
  } else if constexpr (!detail::may_stretch(extents_v<E>, extents_v<Destination>)) {
    static_assert(detail::never<E>, "weft: the value has more axes than the destination, or other static extents");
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
