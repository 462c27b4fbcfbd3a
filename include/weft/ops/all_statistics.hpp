#pragma once

#include "weft/ops/allclose.hpp"
#include "weft/ops/attention.hpp"
#include "weft/ops/batch_norm.hpp"
#include "weft/ops/cumsum.hpp"
#include "weft/ops/norms.hpp"
#include "weft/ops/reductions.hpp"
#include "weft/ops/softmax.hpp"
#include "weft/ops/topk.hpp"
