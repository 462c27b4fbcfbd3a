#pragma once

#include "weft/graph/kernels/binders.hpp"
#include "weft/ops/reductions.hpp"

namespace weft::detail::inline WEFT_ISA {

template <class Op, class T>
class BoundReduction final : public BoundKernel {
 public:
  explicit BoundReduction(const Op& op) : op_(op) {}

  void run(const Target& target, Arrays x) const override {
    // A bool is reduced as a byte, whose greatest value is not one that a bool may hold.
    if constexpr (std::same_as<T, std::uint8_t> && std::same_as<typename Op::Fold, MinFold>) {
      if (x[0].type == DType::boolean && x[0].count() == 0) return fill<T>(target.out, 1);
    }
    run_on_source(target.out, x[0].shape(), source_of<T>(x[0]));
  }

  void run_on_source(const Array& out, const Dims& shape, const Source& source) const override {
    op_.template run<T>(out, shape, source);
  }

 private:
  Op op_;
};

/// Null unless the operand's type is among `Types`.
template <class Rule, class... Types>
KernelPointer bind_rule(const GraphNode& node, DType type) {
  using Op = Reduce<Rule, unknown_axes, 0, false>;
  const std::size_t reduced = Rule::finds_position ? 1 : node.attributes.integers("axes").size();
  const std::size_t rank = node.result.rank() + (node.attributes.flag("keepdims") ? 0 : reduced);
  const auto op = operator_from<Op>(node.attributes, rank);
  KernelPointer kernel;
  ((dtype_v<Types> == type ? kernel.reset(new BoundReduction<Op, Types>(op)) : void()), ...);
  return kernel;
}

}  // namespace weft::detail::inline WEFT_ISA
