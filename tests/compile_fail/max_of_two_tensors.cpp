// error: use maximum or minimum
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { x = weft::max(x, x); }
