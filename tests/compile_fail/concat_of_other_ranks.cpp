// error: tensors of one rank
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& a, weft::Tensor<float, 1>& b) { a = weft::concat(0, a, b); }
