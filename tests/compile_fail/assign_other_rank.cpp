// error: different ranks
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { x = weft::sum(x, 0); }
