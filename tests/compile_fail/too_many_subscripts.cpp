// error: too many subscripts
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { x(0, 1, 2) = 1; }
