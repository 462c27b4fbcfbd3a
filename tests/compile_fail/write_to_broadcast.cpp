// error: read-only
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 1>& x) { weft::broadcast_to(x, {2, 3}) = 1; }
