// error: higher class
#include <weft/weft.hpp>

void mistake(weft::Tensor<int, 2>& x) { x = 0.5; }
