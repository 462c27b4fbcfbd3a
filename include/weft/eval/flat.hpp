#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

#include "weft/core/overlap.hpp"
#include "weft/core/parallel.hpp"
#include "weft/eval/fused_loop.hpp"
#include "weft/eval/late_invariant.hpp"
#include "weft/eval/terms.hpp"
#include "weft/kernels/map.hpp"

// Short cuts for formulas over tensors in memory, which use the ranks in their types and need no schedule.

namespace weft::detail::inline WEFT_ISA {

/// Whether the `count` contiguous elements at `x` lie outside the `out_count` at `out`.
template <class U, class T>
WEFT_INLINE bool lies_apart(const U* x, Index count, const T* out, Index out_count) {
  return !AddressRange(x, count).meets({out, out_count});
}

template <class E>
inline constexpr bool is_one_value = all_static(extents_v<E>) && extents_v<E>.product() == 1;

/// Otherwise the formula is seldom flat, and not worth a copy of its loop.
template <class E, std::size_t Rank>
inline constexpr bool has_rank_throughout = rank_v<E> == Rank || is_one_value<E>;
template <class Op, class... Operands, std::size_t Rank>
inline constexpr bool has_rank_throughout<Node<Op, Operands...>, Rank> = (has_rank_throughout<Operands, Rank> && ...);

/// The inputs of a formula that runs as one row.
struct FlatInputs {
  Stream* streams;
  TinyRoom* rooms;  ///< null unless the row is tiny
  std::size_t count = 0;
  std::uint64_t found_single = 0;  ///< a bit for each input that is one value, though its type does not say so

  /// Opens each input of an elementwise tree. False unless each is one value, or is contiguous, as large as the
  /// destination, and either apart from it or the very same elements. With rooms, any other is copied there.
  template <class T, std::size_t Rank, class E>
  WEFT_INLINE bool open(const E& e, const T* out, const Shape<Rank>& shape) {
    if constexpr (IsNode<E>) {
      return e.operands.apply([&](const auto&... operands)
                                  WEFT_INLINE_LAMBDA { return (open(operands, out, shape) && ...); });
    } else if constexpr (IsScalar<E>) {
      return true;
    } else if constexpr (TakesAnyShape<E>) {  // only for a destination of one axis
      streams[count++] = {nullptr, 0, false};
      return is_axis(E::axis, 1);
    } else {
      // A repeated value is read before anything is written.
      const Index length = count_of(shape);
      const void* data = e.data();
      if (!is_one_value<E> &&
          !(count_of(e.shape()) == length && e.is_contiguous() &&
            (lies_apart(e.data(), length, out, length) || (data == out && sizeof(*e.data()) == sizeof(T)))))
          [[unlikely]] {
        if (count_of(e.shape()) == 1 && count < 64) {
          found_single |= std::uint64_t{1} << count;
        } else if (rooms != nullptr) {
          pack_tiny<sizeof(*e.data())>(rooms + count, data, e.shape(), e.strides(), shape);
          data = rooms + count;
        } else {
          return false;
        }
      }
      streams[count++] = {static_cast<const std::byte*>(data), 0, is_one_value<E>};
      return true;
    }
  }
};

/// Whether the schedule might compute a part of the formula first, at its own shape.
template <class E>
WEFT_INLINE bool may_hoist(Index count) {
  if constexpr (HasLateInvariant<E>) return pays_to_hoist<E>(0, count);
  return false;
}

/// The common case, in one call of the fused loop and with no planning. False if it does not apply. Unless it `Runs`,
/// it only tells, and leaves tiny jobs to the schedule, which would run the same loop.
template <bool Runs, class Destination, class E, class T = value_t<Destination>>
WEFT_INLINE bool assign_flat(Destination& destination, const E& e) {
  const auto term = term_of(e);
  using Fused = FusedLoop<T, std::remove_const_t<decltype(term)>>;
  Stream streams[decltype(term)::inputs + 1];
  TinyRoom rooms[decltype(term)::inputs + 1];
  const Index count = destination.size();
  FlatInputs inputs = {streams, Runs && count <= most_tiny && !may_hoist<E>(count) ? rooms : nullptr};
  if (!destination.is_contiguous() || !inputs.open(e, destination.data(), destination.shape())) return false;
  constexpr auto surely_one_thread = static_cast<Index>(cycles_worth_a_thread / Fused::cycles);
  if (count > surely_one_thread && wants_threads(count, Fused::cycles)) return false;
  if (inputs.found_single != 0 && may_hoist<E>(count)) return false;
  if constexpr (Runs) {
    if constexpr (Fused::is_light && is_optimised && has_rank_throughout<E, rank_v<Destination>>) {
      if (inputs.found_single == 0) [[likely]] {
        Fused::template run_row<(decltype(term)::cost <= 5)>(term, streams, 0, destination.data(), count);
        return true;
      }
    }
    Stream passed[decltype(term)::inputs + 1];  // so that the others need never be in memory
    WEFT_UNROLL
    for (std::size_t input = 0; input != decltype(term)::inputs; ++input) {
      passed[input] = {streams[input].data, 0,
                       streams[input].repeated || (input < 64 && (inputs.found_single >> input & 1U) != 0)};
    }
    Fused::run(&term, passed, reinterpret_cast<std::byte*>(destination.data()), 0, 1, count);
  }
  return true;
}

/// Runs a job that is one box. False if it is not, or if an input may overlap the output other than in place.
WEFT_NOINLINE inline bool run_box_if_apart(const Formula& formula, const Box& sizes, std::span<Walk> walks,
                                           Stream* streams) {
  if (!is_one_box(sizes, walks, formula.cycles)) return false;
  const Box last = {sizes.planes - 1, sizes.rows - 1, sizes.cols - 1};
  // Twice the middle and twice the radius of an array's bytes.
  const auto middle_and_radius = [&](const Walk& walk) WEFT_INLINE_LAMBDA {
    const Box reach = {walk.steps.planes * last.planes, walk.steps.rows * last.rows, walk.steps.cols * last.cols};
    const auto first = static_cast<Index>(reinterpret_cast<std::uintptr_t>(walk.data));
    return std::pair(2 * first + (reach.planes + reach.rows + reach.cols + 1) * walk.size,
                     (magnitude(reach.planes) + magnitude(reach.rows) + magnitude(reach.cols) + 1) * walk.size);
  };
  const Walk& out = walks[0];
  const auto [out_middle, out_radius] = middle_and_radius(out);
  for (const Walk& input : walks.subspan(1)) {
    const auto [middle, radius] = middle_and_radius(input);
    if (magnitude(middle - out_middle) >= radius + out_radius) continue;
    if (input.data != out.data || input.size != out.size || !(input.steps == out.steps) || formula.run == nullptr)
      return false;
  }
  run_box(formula, sizes, walks, streams);
  return true;
}

template <class E>
WEFT_INLINE void add_walks(const E& e, Walk*& next) {
  if constexpr (IsNode<E>) {
    e.operands.apply([&](const auto&... operands) WEFT_INLINE_LAMBDA { (add_walks(operands, next), ...); });
  } else if constexpr (!IsScalar<E>) {
    *next++ = walk_of(e.data(), sizeof(value_t<E>), e.shape(), e.strides());
  }
}

/// A small formula of at most three axes, at any strides, with no schedule. False if it does not apply.
template <class Destination, class E, class T = value_t<Destination>>
WEFT_INLINE bool assign_box(Destination& destination, const E& e) {
  if constexpr (3 < rank_v<Destination> || TakesAnyShape<E>) {
    return false;
  } else {
    if (may_hoist<E>(destination.size())) return false;
    const auto term = term_of(e);
    Walk walks[decltype(term)::inputs + 1];
    Stream streams[decltype(term)::inputs + 1];
    Walk* next = walks;
    add_walks(destination, next);
    add_walks(e, next);
    return run_box_if_apart(formula_of<T>(term), box_of(destination.shape()), walks, streams);
  }
}

/// A tree of elementwise operators that is short enough to walk inline, and has no part to compute first.
template <class E>
concept IsPlainFormula = count_nodes<E, OpKind::tiled, OpKind::reduction, OpKind::whole, OpKind::view, OpKind::reshape>
== 0 && !has_invariant<E> && operator_count<E> < 2 * most_inlined_operators;

}  // namespace weft::detail::inline WEFT_ISA
