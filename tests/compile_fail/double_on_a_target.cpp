// error: no double or unsigned type
#include <weft/weft.hpp>

void mistake(weft::Tensor<double, 2>& x) { weft::validate(x + 1); }
