#pragma once

// safetensors, with all that its entries need to take part in expressions.

// windows.h defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include "weft/io/safetensors_file.hpp"
#include "weft/weft.hpp"

#pragma pop_macro("max")
#pragma pop_macro("min")
