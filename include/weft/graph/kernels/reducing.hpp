#pragma once

#include "weft/graph/kernels/binders.hpp"
#include "weft/ops/reductions.hpp"

namespace weft::detail::inline WEFT_ISA {

template <class Rule, class... Types>
KernelPointer bind_rule(const GraphNode& node, DType type) {
  const std::size_t reduced = Rule::finds_position ? 1 : node.attributes.integers("axes").size();
  const std::size_t rank = node.result.rank() + (node.attributes.flag("keepdims") ? 0 : reduced);
  const auto op = operator_from<Reduce<Rule, unknown_axes, 0, false>>(node.attributes, rank);
  return kernel_by_type<Types...>(type, [op]<class T>(T /*tag*/, const Target& target, Arrays x) {
    // A bool is reduced as a byte, whose greatest value is not one that a bool may hold.
    if constexpr (std::same_as<T, std::uint8_t> && std::same_as<typename Rule::Fold, MinFold>) {
      if (x[0].type == DType::boolean && x[0].count() == 0) return fill<T>(target.out, 1);
    }
    op.template run<T>(target.out, x[0].shape(), source_of<T>(x[0]));
  });
}

}  // namespace weft::detail::inline WEFT_ISA
