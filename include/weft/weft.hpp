#pragma once

// weft: tensors, lazy expressions and their kernels. File formats are in weft/io.

// windows.h defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

// A header that reports mistakes stands before those that include it, since an error starts with its trail of includes.
// clang-format off
#include "weft/core/dims.hpp"
#include "weft/core/version.hpp"
#include "weft/tensor/concepts.hpp"
#include "weft/tensor/access.hpp"
#include "weft/tensor/strided.hpp"
#include "weft/tensor/tensor.hpp"
#include "weft/tensor/any_tensor.hpp"
#include "weft/tensor/constant.hpp"
#include "weft/tensor/create.hpp"
#include "weft/tensor/print.hpp"
#include "weft/tensor/random.hpp"
#include "weft/expr/node.hpp"
#include "weft/expr/elementwise.hpp"
#include "weft/ops/adaptive_pool.hpp"
#include "weft/ops/arithmetic.hpp"
#include "weft/ops/axes.hpp"
#include "weft/ops/batch_norm.hpp"
#include "weft/ops/bounds.hpp"
#include "weft/ops/cast.hpp"
#include "weft/ops/cmath.hpp"
#include "weft/ops/cmath_parts.hpp"
#include "weft/ops/concat.hpp"
#include "weft/ops/conv.hpp"
#include "weft/ops/conv_transpose.hpp"
#include "weft/ops/copy.hpp"
#include "weft/ops/cumsum.hpp"
#include "weft/ops/division.hpp"
#include "weft/ops/gather.hpp"
#include "weft/ops/embedding.hpp"
#include "weft/ops/scatter.hpp"
#include "weft/ops/intrinsic.hpp"
#include "weft/ops/logic.hpp"
#include "weft/ops/bitwise.hpp"
#include "weft/ops/math.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/attention.hpp"
#include "weft/ops/norms.hpp"
#include "weft/ops/numeric.hpp"
#include "weft/ops/pad.hpp"
#include "weft/ops/pool.hpp"
#include "weft/ops/reductions.hpp"
#include "weft/ops/allclose.hpp"
#include "weft/ops/reshape.hpp"
#include "weft/ops/softmax.hpp"
#include "weft/ops/special.hpp"
#include "weft/ops/split.hpp"
#include "weft/ops/tape.hpp"
#include "weft/ops/tile.hpp"
#include "weft/ops/topk.hpp"
#include "weft/ops/triangle.hpp"
#include "weft/ops/upsample.hpp"
#include "weft/ops/views.hpp"
#include "weft/ops/broadcast.hpp"
#include "weft/ops/subscript.hpp"
#include "weft/ops/quantize.hpp"
#include "weft/ops/integer_products.hpp"
#include "weft/ops/activations.hpp"
#include "weft/eval/assign.hpp"
#include "weft/eval/explain.hpp"
#include "weft/rewrite/validate.hpp"
// clang-format on

#pragma pop_macro("max")
#pragma pop_macro("min")
