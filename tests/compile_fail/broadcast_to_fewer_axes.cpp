// error: fewer axes
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { weft::eval(weft::broadcast_to(x, {4})); }
