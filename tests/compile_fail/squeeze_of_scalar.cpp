// error: no axis
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { weft::squeeze(weft::sum(x), 0).item(); }
