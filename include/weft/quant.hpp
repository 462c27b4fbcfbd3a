#pragma once

// Quantization. It is part of the graph tier, and is compiled with it: see graph.hpp.

#include "weft/graph.hpp"
#include "weft/quant/quantize.hpp"

#if defined(WEFT_IMPLEMENTATION) && !defined(WEFT_COMPILED)
#include "weft/quant/implementation.ipp"
#endif
