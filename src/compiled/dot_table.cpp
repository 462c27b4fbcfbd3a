// The graph tier's byte and bfloat16 products. They stand apart so that VNNI and BF16 need no copy of anything else.

#include "tables.hpp"
#include "weft/graph/kernels/integer_products.ipp"

namespace weft::detail {

extern "C" constinit const DotTable WEFT_ENTRY = {bind_integer_product};

}  // namespace weft::detail
