#pragma once

// ONNX import. It is part of the graph tier, and is compiled with it: see graph.hpp.

#include "weft/graph.hpp"
#include "weft/onnx/load.hpp"

#if defined(WEFT_IMPLEMENTATION) && !defined(WEFT_COMPILED)
#include "weft/onnx/implementation.ipp"
#endif
