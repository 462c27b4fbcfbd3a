// error: the tensor's shape
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x, weft::Tensor<bool, 1>& mask) { x(mask) = 0; }
