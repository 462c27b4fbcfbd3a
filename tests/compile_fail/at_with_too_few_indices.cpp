// error: one integer index for each axis
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { x.at(0) = 1; }
