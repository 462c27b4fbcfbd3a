// error: one axis
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 4>& x) { weft::eval(weft::argmax(x, {2, 3})); }
