#pragma once

#include "weft/ops/activations.hpp"
#include "weft/ops/math.hpp"
