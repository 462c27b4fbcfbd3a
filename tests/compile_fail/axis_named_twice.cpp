// error: is named twice
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { weft::mean(x, weft::axis<1, -1>).item(); }
