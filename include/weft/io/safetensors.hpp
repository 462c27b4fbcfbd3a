#pragma once

// safetensors, with all that its entries need to take part in expressions.

#include "weft/io/safetensors_file.hpp"
#include "weft/weft.hpp"
