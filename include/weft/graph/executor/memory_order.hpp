#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "weft/core/array.hpp"
#include "weft/graph/graph.hpp"
#include "weft/graph/operation.hpp"

namespace weft::detail {

/// Chooses the order in which each result's axes lie in memory. Kernels take any strides, so this is how a model moves
/// to channels-last without a transpose: a convolution writes that order, and what follows keeps it.
class MemoryOrder {
 public:
  explicit MemoryOrder(const Graph& graph) : graph_(graph), uses_(count_uses(graph)), user_(graph.size(), no_value) {
    for (ValueId id = 0; id < graph.size(); ++id) {
      for (const ValueId input : graph[id].inputs) user_[input] = id;
    }
  }

  /// For the value `id`, which a step with this kernel, or none, computes from `operands`.
  Layout layout_of(ValueId id, const GraphNode* kernel, std::span<const Layout> operands) const {
    const Dims& shape = graph_.type_of(id).shape;
    const Layout preferred = dense_layout(shape, preferred_order(shape, kernel, operands));
    if (needs_no_copy(id, preferred)) return preferred;
    const Layout for_views = dense_layout(shape, order_after_permutes(id));
    return needs_no_copy(id, for_views) ? for_views : preferred;
  }

 private:
  /// Fewer channels than this leave most of a vector idle, and the kernels work along the width instead.
  static constexpr Index least_channels_last = 8;

  static Layout dense_layout(const Dims& shape, const Dims& order) {
    return Layout(permuted(shape, order)).permute(inverse_order(order));
  }

  static bool is_stretched(const Layout& layout) {
    for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
      if (layout.shape[axis] > 1 && layout.strides[axis] == 0) return true;
    }
    return false;
  }

  static Dims preferred_order(const Dims& shape, const GraphNode* kernel, std::span<const Layout> operands) {
    const std::size_t rank = shape.size();
    if (kernel == nullptr) {
      for (const Layout& operand : operands) {
        if (operand.shape == shape && !is_stretched(operand)) return memory_order(operand);
      }
      return natural_order(rank);
    }
    const ResultOrder order = operation_named(kernel->op).order;
    if (order == ResultOrder::like_first && operands[0].rank() == rank && !is_stretched(operands[0]) &&
        !operands[0].is_contiguous()) {
      return memory_order(operands[0]);
    }
    const bool moved =
        order == ResultOrder::pixels && !kernel->attributes.flag("channels_last") && shape[1] >= least_channels_last;
    return moved ? moving_axis(rank, 1, rank - 1) : natural_order(rank);
  }

  bool only_feeds_a_view(ValueId id) const {
    return uses_[id] == 1 && user_[id] != no_value && has_role(graph_[user_[id]], Role::view);
  }

  /// Whether the views that alone use the value can express their results, and an output comes out row-major.
  bool needs_no_copy(ValueId id, Layout layout) const {
    for (; only_feeds_a_view(id); id = user_[id]) {
      const GraphNode& view = graph_[user_[id]];
      const std::optional<Layout> viewed = operation_named(view.op).view(view.attributes, layout);
      if (!viewed) return false;
      layout = *viewed;
    }
    return user_[id] != no_value || layout.is_contiguous();
  }

  /// The order in which the value is row-major after the permutes that follow it.
  Dims order_after_permutes(ValueId id) const {
    Dims order = natural_order(graph_.type_of(id).rank());
    for (; only_feeds_a_view(id) && graph_[user_[id]].op == "permute"; id = user_[id]) {
      order = permuted(order, checked_order(graph_[user_[id]].attributes.dims("order"), order.size()));
    }
    return order;
  }

  const Graph& graph_;
  std::vector<std::uint32_t> uses_;
  std::vector<ValueId> user_;
};

}  // namespace weft::detail
