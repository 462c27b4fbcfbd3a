// error: an axis is out of range
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { weft::eval(weft::sum(x, weft::axis<2>)); }
