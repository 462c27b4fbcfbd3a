// error: an expression is not a bool
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { x = x > 0 ? 1 : 0; }
