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
  return kernel_by_type<float, double, std::int64_t, std::uint64_t>(
      type, [op]<class T>(T /*tag*/, const Target& target, Arrays x) {
        Scratch scratch;
        const Array& out = target.out;
        const Array positions = out.layout.is_contiguous() ? out : temporary(scratch, out.type, out.shape());
        detail::topk(scratch.take<T>(out.count()), positions.as<Index>(), x[0],
                     checked_axis("topk", op.options.axis, out.rank()), op.k, op.options.largest);
        if (positions.data != out.data) copy<Index>(out, positions);
      });
}

/// The kernels find int64 positions, which a narrowed graph wants as int32.
inline KernelPointer giving_positions(const GraphNode& node, KernelPointer wide) {
  if (wide == nullptr || node.result.type == DType::int64) return wide;
  auto run = [wide = std::move(wide)](const Target& target, Arrays x) {
    Scratch scratch;
    const Array found = temporary(scratch, DType::int64, target.out.shape());
    wide->run(target_of<Index>(found), x);
    const Array narrow = temporary(scratch, DType::int32, found.shape());
    convert_run(found.as<const Index>(), narrow.as<std::int32_t>(), found.count());
    copy<std::int32_t>(target.out, narrow);
  };
  return std::make_unique<KernelCalling<decltype(run)>>(std::move(run));
}

KernelPointer bind_ordering(const GraphNode& node, OperandTypes types) {
  const DType type = types[0];
  if (node.op == "max" || node.op == "any")
    return bind_comparing_rule<ExtremeRule<MaxFold, false>, std::uint8_t, std::int32_t>(node, type);
  if (node.op == "min" || node.op == "all")
    return bind_comparing_rule<ExtremeRule<MinFold, false>, std::uint8_t, std::int32_t>(node, type);
  if (node.op == "argmax") return giving_positions(node, bind_comparing_rule<PositionRule<MaxFold>>(node, type));
  if (node.op == "argmin") return giving_positions(node, bind_comparing_rule<PositionRule<MinFold>>(node, type));
  return node.op == TopKIndices::name ? giving_positions(node, bind_topk(node, type)) : nullptr;
}

}  // namespace weft::detail::inline WEFT_ISA
