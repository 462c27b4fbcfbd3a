// error: that type cannot be stored
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 1>& x) { weft::eval(weft::quantize<float>(x, 0.1, 0)); }
