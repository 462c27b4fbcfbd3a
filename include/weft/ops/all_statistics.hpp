#pragma once

#include "weft/ops/batch_norm.hpp"
#include "weft/ops/reductions.hpp"
#include "weft/ops/softmax.hpp"
