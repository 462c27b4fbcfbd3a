// error: integers of 8 or 16 bits
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { weft::eval(weft::integer_matmul(x, x, 0, 0)); }
