#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "weft/core/overlap.hpp"
#include "weft/eval/dense.hpp"
#include "weft/eval/dense_layers.hpp"
#include "weft/eval/flat.hpp"
#include "weft/eval/lower.hpp"
#include "weft/eval/row_loop.hpp"
#include "weft/eval/small.hpp"
#include "weft/eval/terms.hpp"
#include "weft/rewrite/expand.hpp"
#include "weft/rewrite/fold_literals.hpp"
#include "weft/rewrite/recognize_batch_norm.hpp"
#include "weft/rewrite/reduce_transposes.hpp"
#include "weft/rewrite/share_subtrees.hpp"
#include "weft/rewrite/use_signs.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

template <class T, bool MayFuseRows, class E>
WEFT_NOINLINE void assign_planned(const Array& out, const E& e, Observer* observer) {
  if (out.count() == 0 && !has_side_effects<E>) return;
  Schedule schedule(&e, observer);
  if constexpr (kernel_count<E> >= 2 || MayFuseRows) Lowering::note_kernels(schedule, e);
  if constexpr (!MayFuseRows) {
    Lowering::write<T>(schedule, out, e);
  } else {
    std::optional<RowProgram> rows = row_program_for(out, e);
    if (rows) schedule.rows = &*rows;
    if (rows && observer != nullptr) observer->fuses_rows(rows->blocks.shape);
    Lowering::write<T>(schedule, out, e);
    if (!rows || observer != nullptr) return;
    constexpr Formula::Run last_loop = row_loop_of<T, E>();
    if (!rows->overwrites_input()) return rows->run(out, last_loop);
    const Array staged = temporary(schedule.scratch, out.type, out.shape());
    rows->run(staged, last_loop);
    copy<T>(out, staged);
  }
}

/// Picks the way in which a tree runs, once no rule changes it any more.
template <bool MayFuseRows, class Destination, class E, class Listener>
WEFT_INLINE void assign_final(Destination& destination, const E& e, [[maybe_unused]] Listener listener) {
  constexpr bool runs = !is_observed<Listener>;
  Observer* observer = nullptr;
  if constexpr (!runs) {
    listener->runs(e);
    observer = listener;
  }
  if constexpr (SmallTensor<Destination> && is_small_tree<E>) {
    if constexpr (runs) {
      assign_small(destination, e);
    } else {
      listener->short_cut("straight-line code");
    }
  } else {
    if constexpr (IsPlainFormula<E> && (!TakesAnyShape<E> || rank_v<Destination> == 1)) {
      if (assign_flat<runs>(destination, e)) {
        if constexpr (!runs) listener->short_cut("loop");
        return;
      }
      if constexpr (runs) {
        if (assign_box(destination, e)) return;
      }
    } else if constexpr (RunsDense<E, Destination>) {
      // Only running it tells whether a small kernel accepts, and that has no effect beyond the destination.
      if (assign_dense<runs>(destination, e)) {
        if constexpr (!runs) listener->kernel(&e, &e, array_of(destination), false);
        return;
      }
    }
    if constexpr (runs) {
      if (assign_layers(destination, e)) return;
    }
    assign_planned<value_t<Destination>, MayFuseRows>(array_of(destination), e, observer);
  }
}

template <class Destination, class E, class Listener>
WEFT_INLINE void assign_sharing(Destination& destination, const E& e, Listener listener) {
  if constexpr (!may_fuse_rows<E>() || (SmallTensor<Destination> && is_small_tree<E>)) {
    assign_final<false>(destination, e, listener);
  } else if constexpr (SharingIn<E>::somewhere) {
    assign_final<true>(destination, with_sharing<SharingIn<E>>(e), listener);
  } else {
    assign_final<true>(destination, e, listener);
  }
}

/// Rewrites the tree and runs it. With a listener it takes the same decisions, and tells them instead.
template <class Destination, class E, class Listener = Unobserved>
WEFT_INLINE void assign_checked(Destination& destination, const E& e, Listener listener = {}) {
  if constexpr (matches_somewhere<E, ExpandComposites, UseSigns, FoldLiterals, ReduceTransposes>) {
    assign_checked(destination, rewritten<ExpandComposites, UseSigns, FoldLiterals, ReduceTransposes>(e, listener),
                   listener);
  } else if constexpr (SmallTensor<Destination> && SmallSlice<E> && all_static(extents_v<E>)) {
    assign_checked(destination, hold(e), listener);
  } else {
    if constexpr (matches_somewhere<E, RecognizeBatchNorm>) {
      if (batch_norms_hold(e)) return assign_sharing(destination, rewritten<RecognizeBatchNorm>(e, listener), listener);
    }
    assign_sharing(destination, e, listener);
  }
}

template <std::size_t Rank, std::size_t DestinationRank>
[[noreturn, gnu::cold]] WEFT_NOINLINE void fail_to_fit(const Shape<Rank>& value,
                                                       const Shape<DestinationRank>& destination) {
  fail("assign", "shape ", Dims(value), " does not broadcast to the destination's ", Dims(destination));
}

template <std::size_t Rank>
WEFT_NOINLINE void check_distinct(const Shape<Rank>& shape, const Shape<Rank>& strides) {
  const Layout layout = Layout::unchecked(shape, strides);
  if (repeats_elements(layout))
    fail("assign", "the destination's layout ", layout, " reaches some elements more than once");
}

template <class Destination, class E>
WEFT_INLINE void check_destination(const Destination& destination, const E& e) {
  constexpr std::size_t extra_axes = rank_v<Destination> - rank_v<E>;
  WEFT_UNROLL
  for (std::size_t axis = 0; axis != rank_v<E>; ++axis) {
    if (e.shape()[axis] != destination.shape()[extra_axes + axis] && e.shape()[axis] != 1) {
      fail_to_fit(e.shape(), destination.shape());
    }
  }
  if constexpr (IsStrided<Destination>) {
    if (!destination.is_contiguous()) check_distinct(destination.shape(), destination.strides());
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Writes `value`, which broadcasts, to the destination's elements, as if all of it were read first.
template <detail::InMemory Destination, Operand E>
WEFT_INLINE_OR_OPTIMISED void assign(Destination&& destination, const E& value) {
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
  } else if constexpr (detail::is_traced<E>) {
    return e.evaluated();
  } else {
    return detail::TensorOf<E>(e);
  }
}

}  // namespace WEFT_ISA
}  // namespace weft
