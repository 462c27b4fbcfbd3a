// error: weft::conv: the ranks
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 4>& x, weft::Tensor<float, 3>& w) { x = weft::relu(weft::conv(x, w)); }
