#pragma once

#include <memory>
#include <span>

#include "weft/graph/graph.hpp"
#include "weft/kernels/source.hpp"
#include "weft/kernels/target.hpp"

// From a node to the code of its operator's struct. The operands' types are the operator's `kernel_type`s.

namespace weft::detail::inline WEFT_ISA {

/// An operator that is neither elementwise, a view nor a composite.
class BoundKernel {
 public:
  virtual ~BoundKernel() = default;
  /// Only a tiled one is given a target with an epilogue. The result is never empty.
  virtual void run(const Target& target, std::span<const Array> operands) const = 0;
  /// For an operator that `reads_program`. `shape` is that of its operand, and is not empty.
  virtual void run_on_source(const Array& /*out*/, const Dims& /*shape*/, const Source& /*source*/) const {
    fail("Executor", "this kernel cannot read a program");
  }
};

std::unique_ptr<BoundKernel> bind_kernel(const GraphNode& node, std::span<const DType> operands);

/// An elementwise operator as a formula over one stream for each operand. Its result may lie where an operand of the
/// same element size does.
struct BoundElementwise {
  Formula::Run run;
  std::shared_ptr<const void> state;
  double cycles;  ///< for one element
};

/// A cast must be one for which `casts_directly`.
BoundElementwise bind_elementwise(const GraphNode& node, std::span<const DType> operands);

}  // namespace weft::detail::inline WEFT_ISA
