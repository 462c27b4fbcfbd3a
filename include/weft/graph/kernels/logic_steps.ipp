#pragma once

#include "weft/graph/kernels/listed_steps.hpp"

namespace weft::detail::inline WEFT_ISA {

BoundElementwise bind_logic_step(const GraphNode& node, std::span<const DType> operands) {
  BoundElementwise step{};
  list_logic(ListedStep{node, operands.back(), step});
  return step;
}

}  // namespace weft::detail::inline WEFT_ISA
