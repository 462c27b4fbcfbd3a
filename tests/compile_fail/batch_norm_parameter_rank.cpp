// error: each parameter
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 4>& x, weft::Tensor<float, 3>& p) { x = weft::batch_norm(x, p, p, p, p); }
