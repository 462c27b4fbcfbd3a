// error: an expression cannot be written
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { weft::relu(x) += 1; }
