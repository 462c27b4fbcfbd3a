#pragma once

// The graph tier. Define WEFT_IMPLEMENTATION before including this in one file of a program, or link weft::compiled.

#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include "weft/graph/evaluate.hpp"
#include "weft/graph/executor.hpp"
#include "weft/graph/graph.hpp"
#include "weft/graph/json.hpp"
#include "weft/graph/passes.hpp"
#include "weft/graph/print.hpp"
#include "weft/graph/trace.hpp"
#include "weft/weft.hpp"

#if defined(WEFT_IMPLEMENTATION) && !defined(WEFT_COMPILED)
#include "weft/graph/implementation.ipp"
#endif

#pragma pop_macro("max")
#pragma pop_macro("min")
