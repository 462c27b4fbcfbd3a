#pragma once

// weft: tensors, lazy expressions and their kernels. File formats are in weft/io.

// windows.h defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include "weft/eval/assign.hpp"
#include "weft/ops/all_math.hpp"
#include "weft/ops/all_movement.hpp"
#include "weft/ops/all_statistics.hpp"
#include "weft/ops/arithmetic.hpp"
#include "weft/ops/bitwise.hpp"
#include "weft/ops/bounds.hpp"
#include "weft/ops/cast.hpp"
#include "weft/ops/conv.hpp"
#include "weft/ops/division.hpp"
#include "weft/ops/intrinsic.hpp"
#include "weft/ops/logic.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/numeric.hpp"
#include "weft/ops/pool.hpp"
#include "weft/ops/special.hpp"
#include "weft/ops/subscript.hpp"
#include "weft/ops/tape.hpp"
#include "weft/ops/views.hpp"
#include "weft/tensor/any_tensor.hpp"
#include "weft/tensor/constant.hpp"
#include "weft/tensor/create.hpp"
#include "weft/tensor/print.hpp"
#include "weft/tensor/random.hpp"
#include "weft/tensor/tensor.hpp"

#pragma pop_macro("max")
#pragma pop_macro("min")
