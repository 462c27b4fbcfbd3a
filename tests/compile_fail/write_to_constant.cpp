// error: read-only
#include <weft/weft.hpp>

void mistake(weft::Constant<float, 2>& w, weft::Tensor<float, 2>& x) { w = x * 2; }
