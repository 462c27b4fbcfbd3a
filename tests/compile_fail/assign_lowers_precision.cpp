// error: cannot hold this value
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { x = weft::cast<double>(x); }
