// error: every axis once
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 4>& x) { x = weft::permute(x, {0, 2, 1}); }
