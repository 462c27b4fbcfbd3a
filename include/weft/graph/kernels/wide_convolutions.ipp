#pragma once

#include "weft/graph/kernels/convolutions.hpp"

namespace weft::detail::inline WEFT_ISA {

KernelPointer bind_wide_convolution(const GraphNode& node, OperandTypes types) {
  return bind_convolution<double, std::int64_t>(node, types[0]);
}

}  // namespace weft::detail::inline WEFT_ISA
