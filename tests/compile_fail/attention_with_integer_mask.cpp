// error: a mask bool or floating
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x, weft::Tensor<int, 2>& mask) { x = weft::attention(x, x, x, mask); }
