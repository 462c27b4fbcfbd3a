// error: a norm's elements must be floating
#include <weft/weft.hpp>

void mistake(weft::Tensor<int, 2>& x) { weft::sum(weft::layer_norm(x, {4})).item(); }
