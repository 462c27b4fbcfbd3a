// error: out of range
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { x = weft::softmax(x, weft::axis<2>); }
