#pragma once

// Quantization. It is part of the graph tier, and is compiled with it: see graph.hpp.

#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include "weft/graph.hpp"
#include "weft/quant/quantize.hpp"

#if defined(WEFT_IMPLEMENTATION) && !defined(WEFT_COMPILED)
#include "weft/quant/implementation.ipp"
#endif

#pragma pop_macro("max")
#pragma pop_macro("min")
