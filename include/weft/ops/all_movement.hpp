#pragma once

#include "weft/ops/broadcast.hpp"
#include "weft/ops/concat.hpp"
#include "weft/ops/copy.hpp"
#include "weft/ops/embedding.hpp"
#include "weft/ops/gather.hpp"
#include "weft/ops/pad.hpp"
#include "weft/ops/reshape.hpp"
#include "weft/ops/split.hpp"
#include "weft/ops/tile.hpp"
#include "weft/ops/triangle.hpp"
