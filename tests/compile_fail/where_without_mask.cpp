// error: the mask must be bool
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { x = weft::where(x, 1, 0); }
