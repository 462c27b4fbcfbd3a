#pragma once

#include <cstddef>
#include <optional>

#include "weft/eval/row_program.hpp"
#include "weft/rewrite/reduce_transposes.hpp"
#include "weft/rewrite/share_subtrees.hpp"

// Decides whether a tree runs a few rows at a time. Its type picks the candidates, and its axes and shapes confirm
// them.

namespace weft::detail::inline WEFT_ISA {

/// What the type of a tree, in a formula of rank `Rank`, says about its rows.
template <class E, std::size_t Rank>
struct RowFacts {
  /// Whether each reduction can be reached from the root, and may keep its operand's first axis in its place.
  static constexpr bool aligned = count_nodes<E, OpKind::reduction> == 0;
  /// Whether a matmul or the like is an input of the outermost formula, which could be its epilogue instead.
  static constexpr bool has_tiled_input = count_nodes<E, OpKind::tiled> > 0;
};

template <KeepsRows Op, class... Operands, std::size_t Rank>
struct RowFacts<Node<Op, Operands...>, Rank> {
  static constexpr bool aligned = (RowFacts<Operands, Rank>::aligned && ...);
  static constexpr bool has_tiled_input = (RowFacts<Operands, Rank>::has_tiled_input || ...);
};

template <KeepsRows Op, class X, std::size_t Rank>
  requires(Op::kind == OpKind::reduction)
struct RowFacts<Node<Op, X>, Rank> {
  // Of an operand whose extents are all 2, a first axis that is surely reduced is 1 or gone.
  static constexpr Dims probe = Op::extents(Dims::filled(rank_v<X>, 2));
  static constexpr bool aligned = probe.size() == Rank && Rank > 0 && probe[0] != 1 && RowFacts<X, rank_v<X>>::aligned;
  static constexpr bool has_tiled_input = false;
};

/// Whether a formula has an input other than its reductions and numbers.
template <class E>
inline constexpr bool reads_beside_reductions = rank_v<E> > 0 && !NodeOf<E, OpKind::reduction>;
template <class Op, class... Operands>
  requires(Op::kind == OpKind::elementwise)
inline constexpr bool reads_beside_reductions<Node<Op, Operands...>> = (reads_beside_reductions<Operands> || ...);

/// One reduction with a formula after it reads its operand once as it is, and so has nothing to gain.
template <class E>
constexpr bool may_fuse_rows() {
  constexpr std::size_t reductions = count_nodes<E, OpKind::reduction>;
  if constexpr (reductions == 0) {
    return false;
  } else {
    using Facts = RowFacts<E, rank_v<E>>;
    // A single tiled kernel is not repeated, so that it would otherwise write no temporary.
    return Facts::aligned && (reductions > 1 || (rank_v<E> > 1 && reads_beside_reductions<E>)) &&
           !(Facts::has_tiled_input && count_nodes<E, OpKind::tiled> == 1);
  }
}

/// Whether E has a reduction or a shared formula that can be reached from its root.
template <class E>
inline constexpr bool follows_rows = false;
template <KeepsRows Op, class... Operands>
inline constexpr bool follows_rows<Node<Op, Operands...>> = Op::kind != OpKind::elementwise ||
                                                            (follows_rows<Operands> || ...);

/// The leading axes that a tree's reductions keep and share with its destination.
struct CommonRows {
  const Dims& out;
  std::size_t leading;
  Dims widest;
  Index element_size;

  /// E is part of a formula of that rank.
  template <class E>
  void visit(const E& e, std::size_t rank) {
    if constexpr (InMemory<E>) {
      const bool stays_in_cache = count_of(e.shape()) * Index{sizeof(value_t<E>)} <= RowBlocks::most_bytes;
      if (!stays_in_cache) keep_lines_whole(Layout::unchecked(e.shape(), e.strides()), rank);
    } else if constexpr (NodeOf<E, OpKind::reduction>) {
      const auto& operand = slot<0>(e.operands);
      add(operand.shape(), e.op.axes, sizeof(value_t<decltype(operand)>));
      visit(operand, rank_v<decltype(operand)>);
    } else if constexpr (is_permutation<E>) {
      leading = 0;
    } else if constexpr (requires { requires E::Operation::prefers_channels_moved_last; }) {
      leading = leading > 1 ? 1 : leading;
    } else if constexpr (NodeOf<E, OpKind::elementwise> || is_node<E, Separate<true>>) {
      e.operands.apply([&](const auto&... operands) { (visit(operands, rank), ...); });
    }
  }

  /// Blocks that cut a transposed array along its contiguous axis would each fetch all its cache lines.
  void keep_lines_whole(const Layout& layout, std::size_t rank) {
    Index least_later = 0;
    for (std::size_t axis = rank; axis-- > 0;) {
      const Index step = magnitude(layout.broadcast_stride(axis, rank));
      if (step == 0) continue;
      if (step < least_later && axis < leading) leading = axis;
      if (least_later == 0 || step < least_later) least_later = step;
    }
  }

  void add(const Dims& shape, AxisSet reduced, Index size) {
    std::size_t kept = 0;
    while (kept < leading && kept < shape.size() && !holds(reduced, kept) && shape[kept] == out[kept]) ++kept;
    leading = kept;
    if (shape.product() > widest.product()) widest = shape;
    element_size = greater(element_size, size);
  }
};

/// Nothing if the rows do not line up, or if there is only one block.
template <class E>
std::optional<RowProgram> row_program_for(const Array& out, const E& e) {
  CommonRows rows = {out.shape(), out.rank() == rank_v<E> ? out.rank() : 0, out.shape(), 1};
  rows.visit(e, rank_v<E>);
  if (rows.widest.product() * rows.element_size <= RowBlocks::most_bytes) return std::nullopt;
  rows.keep_lines_whole(out.layout, out.rank());
  if (rows.leading == 0 || out.count() == 0) return std::nullopt;
  const RowBlocks blocks(rows.widest, rows.leading, rows.element_size);
  if (blocks.count() < 2) return std::nullopt;
  return RowProgram(blocks);
}

}  // namespace weft::detail::inline WEFT_ISA
