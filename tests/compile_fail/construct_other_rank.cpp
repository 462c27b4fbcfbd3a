// error: different ranks
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { weft::Tensor<float, 3> y = x + 1; }
