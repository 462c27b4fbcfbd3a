// error: integer indices
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { weft::eval(weft::embedding(x, x)); }
