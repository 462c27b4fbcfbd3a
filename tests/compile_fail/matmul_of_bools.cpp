// error: common numeric type
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { weft::eval(weft::matmul(x > 0, x > 0)); }
