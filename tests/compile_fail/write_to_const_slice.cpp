// error: the destination is read-only
#include <weft/weft.hpp>

void mistake(const weft::Tensor<float, 2>& x) { x(0) = 1; }
