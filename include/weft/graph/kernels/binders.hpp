#pragma once

#include <memory>
#include <span>
#include <utility>

#include "weft/expr/node.hpp"
#include "weft/graph/kernels/binding.hpp"
#include "weft/graph/operations/fields.hpp"

// What the groups of kernels share. Each group is a function that binds its own operators, and gives null for others.

namespace weft::detail::inline WEFT_ISA {

using OperandTypes = std::span<const DType>;
using Arrays = std::span<const Array>;
using KernelPointer = std::unique_ptr<BoundKernel>;

template <class Run>
class KernelCalling final : public BoundKernel {
 public:
  explicit KernelCalling(Run run) : run_(std::move(run)) {}
  void run(const Target& target, Arrays operands) const override { run_(target, operands); }

 private:
  Run run_;
};

/// A kernel that calls `run(T{}, target, operands)`, where T is the first of `Types` that `matches`. Null if none does.
template <class... Types, class Matches, class Run>
KernelPointer kernel_where(const Matches& matches, const Run& run) {
  KernelPointer kernel;
  const auto offer = [&]<class T>(T tag) {
    const auto typed = [run](const Target& target, Arrays operands) { run(T{}, target, operands); };
    if (matches(tag)) kernel.reset(new KernelCalling(typed));
  };
  (offer(Types{}), ...);
  return kernel;
}

template <class... Types, class Run>
KernelPointer kernel_by_type(DType type, const Run& run) {
  return kernel_where<Types...>([type](auto tag) { return dtype_v<decltype(tag)> == type; }, run);
}

/// For a kernel that only moves elements.
template <class Run>
KernelPointer kernel_by_size(DType type, const Run& run) {
  return kernel_where<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(
      [type](auto tag) { return sizeof(tag) == size_of(type); }, run);
}

/// For a struct whose `run<T>(out, x)` is all there is to it.
template <class Op>
auto unary_run(const Op& op) {
  return [op]<class T>(T /*tag*/, const Target& target, Arrays x) {
    if constexpr (Op::kind == OpKind::tiled) {
      op.template run<T>(target, x[0]);
    } else {
      op.template run<T>(target.out, x[0]);
    }
  };
}

}  // namespace weft::detail::inline WEFT_ISA
