// error: a subscript
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { x(0.5, 1) = 1; }
