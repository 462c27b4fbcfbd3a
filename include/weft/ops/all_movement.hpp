#pragma once

#include "weft/ops/reshape.hpp"
