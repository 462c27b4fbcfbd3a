// error: bools cannot be subtracted
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { weft::sum((x > 0) - (x < 0)).item(); }
