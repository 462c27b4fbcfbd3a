#pragma once

#include "weft/ops/math.hpp"
