#pragma once

#include "weft/ops/activations.hpp"
#include "weft/ops/cmath.hpp"
#include "weft/ops/cmath_parts.hpp"
#include "weft/ops/math.hpp"
