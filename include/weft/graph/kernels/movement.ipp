#pragma once

#include "weft/graph/kernels/binders.hpp"
#include "weft/graph/operations/readers.hpp"
#include "weft/ops/concat.hpp"
#include "weft/ops/embedding.hpp"
#include "weft/ops/tile.hpp"
#include "weft/ops/triangle.hpp"

namespace weft::detail::inline WEFT_ISA {
namespace moving {

/// The kernels read indices as int64, where a huge uint64 would count from the back.
inline void check_unsigned(std::string_view where, Arrays tensors) {
  for (const Array& indices : tensors) {
    if (indices.type != DType::uint64) continue;
    Scratch scratch;
    const Array dense = dense_in_order<Index>(scratch, indices, natural_order(indices.rank()));
    for (const std::uint64_t index :
         std::span(dense.as<const std::uint64_t>(), static_cast<std::size_t>(dense.count()))) {
      if (index > INT64_MAX) fail(where, "index ", index, " is out of range");
    }
  }
}

template <class Op>
KernelPointer bind_indexing(const GraphNode& node, DType type) {
  const auto op = operator_from<Op>(node.attributes, node.result.rank());
  return kernel_by_size(type, [op]<class T>(T /*tag*/, const Target& target, Arrays x) {
    check_unsigned(Op::name, x.subspan(1));
    op.template run<T>(target.out, x[0], x[1]);
  });
}

inline KernelPointer bind_gather(const GraphNode& node, DType type) {
  return kernel_by_size(type, [attributes = node.attributes]<class T>(T /*tag*/, const Target& target, Arrays x) {
    const auto [axes, place] = gathered_axes_from(attributes, x[0].rank(), x.size() - 1);
    check_unsigned("gather", x.subspan(1));
    gather_axes<sizeof(T)>("gather", target.out, x[0], axes, x.subspan(1), place, true);
  });
}

inline KernelPointer bind_renorm(const GraphNode& node, DType type) {
  const auto op = operator_from<Renorm>(node.attributes);
  return kernel_by_type<float, double>(type, [op]<class T>(T /*tag*/, const Target& target, Arrays x) {
    check_unsigned(Renorm::name, x.subspan(1));
    Scratch scratch;
    const Array listed = dense_in_order<Index>(scratch, x[1], natural_order(x[1].rank()));
    copy<T>(target.out, x[0]);
    renorm_rows<T>(target.out, {listed.as<Index>(), static_cast<std::size_t>(listed.count())}, op.max_norm,
                   op.norm_type);
  });
}

inline KernelPointer bind_pad(const GraphNode& node, DType type) {
  const Pad op = pad_from(node.attributes, node.result.rank());
  return kernel_by_size(type, [op]<class T>(T value, const Target& target, Arrays x) {
    __builtin_memcpy(&value, x[1].data, sizeof(T));
    pad_array(target.out, x[0], op.before, op.mode, value);
  });
}

inline KernelPointer bind_concat(const GraphNode& node, DType type) {
  const std::size_t axis = operator_from<Concat<false>>(node.attributes, node.result.rank()).axis;
  return kernel_by_size(type, [axis]<class T>(T /*tag*/, const Target& target, Arrays parts) {
    concat_arrays<sizeof(T)>(target.out, parts, axis);
  });
}

inline KernelPointer bind_copy(DType type) {
  return kernel_by_size(type, []<class T>(T /*tag*/, const Target& target, Arrays x) { copy<T>(target.out, x[0]); });
}

}  // namespace moving

KernelPointer bind_movement(const GraphNode& node, OperandTypes types) {
  using namespace moving;
  const DType type = types[0];
  if (node.op == "copy") return bind_copy(type);
  if (node.op == "concat") return bind_concat(node, type);
  if (node.op == "pad") return bind_pad(node, type);
  if (node.op == "tile") return kernel_by_size(type, unary_run(Tiling<0, 0>{}));  // it reads the result's shape alone
  if (node.op == "tril") return kernel_by_size(type, unary_run(operator_from<Triangle<true>>(node.attributes)));
  if (node.op == "triu") return kernel_by_size(type, unary_run(operator_from<Triangle<false>>(node.attributes)));
  if (node.op == "gather") return bind_gather(node, type);
  if (node.op == TakeAlongAxis::name) return bind_indexing<TakeAlongAxis>(node, type);
  if (node.op == Embedding::name) return bind_indexing<Embedding>(node, type);
  return node.op == Renorm::name ? bind_renorm(node, type) : nullptr;
}

}  // namespace weft::detail::inline WEFT_ISA
