#pragma once

#include "weft/graph/kernels/reducing.hpp"
#include "weft/ops/topk.hpp"

// The operators that compare elements.

namespace weft::detail::inline WEFT_ISA {

template <class Rule, class... More>
KernelPointer bind_comparing_rule(const GraphNode& node, DType type) {
  return bind_rule<Rule, float, double, std::int64_t, std::uint64_t, More...>(node, ordered_in(type));
}

inline KernelPointer bind_topk(const GraphNode& node, DType type) {
  const auto op = operator_from<TopKIndices>(node.attributes);
  return kernel_by_type<float, double, std::int64_t, std::uint64_t>(type, [op]<class T>(T /*tag*/, const Target& target, Arrays x) {
    Scratch scratch;
    const Array& out = target.out;
    const Array positions = out.layout.is_contiguous() ? out : temporary(scratch, out.type, out.shape());
    detail::topk(scratch.take<T>(out.count()), positions.as<Index>(), x[0], checked_axis("topk", op.options.axis, out.rank()), op.k, op.options.largest);
    if (positions.data != out.data) copy<Index>(out, positions);
  });
}

KernelPointer bind_ordering(const GraphNode& node, OperandTypes types) {
  const DType type = types[0];
  if (node.op == "max" || node.op == "any") return bind_comparing_rule<ExtremeRule<MaxFold, false>, std::uint8_t>(node, type);
  if (node.op == "min" || node.op == "all") return bind_comparing_rule<ExtremeRule<MinFold, false>, std::uint8_t>(node, type);
  if (node.op == "argmax") return bind_comparing_rule<PositionRule<MaxFold>>(node, type);
  if (node.op == "argmin") return bind_comparing_rule<PositionRule<MinFold>>(node, type);
  return node.op == TopKIndices::name ? bind_topk(node, type) : nullptr;
}

}  // namespace weft::detail::inline WEFT_ISA
