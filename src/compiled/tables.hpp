#pragma once

#include <memory>
#include <span>

#include "weft/graph/backend.hpp"
#include "weft/graph/kernels/binding.hpp"

namespace weft::detail {

/// A `DotTable` of the same vector width as the chosen steps.
const void* chosen_dot_table();

inline namespace WEFT_ISA {

struct DotTable {
  std::unique_ptr<BoundKernel> (*bind)(const GraphNode& node, std::span<const DType> operands);
};

}  // namespace WEFT_ISA
}  // namespace weft::detail
