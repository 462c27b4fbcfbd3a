// error: to scale, use *
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { x = weft::matmul(x, weft::sum(x)); }
