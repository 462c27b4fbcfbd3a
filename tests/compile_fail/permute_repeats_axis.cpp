// error: every axis once
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { x = weft::permute(x, weft::axis<0, 0>); }
