#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "weft/core/array.hpp"
#include "weft/graph/graph.hpp"

// All that the graph tier asks of the code that is compiled for an instruction set. No type here depends on that.

namespace weft::detail {

/// One pass over memory: a kernel, a chain of elementwise nodes, a tiled kernel with such a chain as its epilogue, a
/// reduction of such a chain, or with neither, a copy. Every node takes its operands in its `kernel_type`.
struct StepDescription {
  struct Input {
    DType type;
    std::optional<double> constant;  ///< if it is one float or double that never changes
  };
  struct Instruction {
    const GraphNode* node;
    /// A number below `inputs.size()` is that input. The later ones are the instructions' results.
    std::vector<std::size_t> operands;
  };

  const GraphNode* kernel = nullptr;
  std::vector<DType> kernel_operands;
  /// Whether the program computes the kernel's one operand, which then has a shape and no data.
  bool feeds_kernel = false;
  /// With a kernel that it does not feed, the first is its result.
  std::vector<Input> inputs;
  std::vector<Instruction> program;
};

class Step {
 public:
  virtual ~Step() = default;
  /// `operands` are the kernel's, and then the inputs; the one for the kernel's result has a type and no data. None
  /// overlaps `out` unless it is the same elements. Any number of threads may call this at once.
  virtual void run(const Array& out, std::span<const Array> operands) const = 0;
};

struct Backend {
  const char* instruction_set;
  /// The step keeps no pointer into the description.
  std::unique_ptr<Step> (*make_step)(const StepDescription& description);
};

/// The best that this program has for this processor.
const Backend& backend();

}  // namespace weft::detail
