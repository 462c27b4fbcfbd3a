#pragma once

#include "weft/graph/kernels/convolutions.hpp"

namespace weft::detail::inline WEFT_ISA {

KernelPointer bind_float_convolution(const GraphNode& node, OperandTypes types) {
  return bind_convolution<float>(node, types[0]);
}

}  // namespace weft::detail::inline WEFT_ISA
