// error: more axes than the destination
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { x(0) = x * 2; }
