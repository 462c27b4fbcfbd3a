// error: take bools
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { weft::eval(!x); }
