#pragma once

#include "weft/ops/embedding.hpp"
#include "weft/ops/gather.hpp"
#include "weft/ops/reshape.hpp"
