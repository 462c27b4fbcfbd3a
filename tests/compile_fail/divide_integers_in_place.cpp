// error: cannot hold this value
#include <weft/weft.hpp>

void mistake(weft::Tensor<int, 2>& x) { x /= 2; }
