// error: at most 8 axes
#include <weft/weft.hpp>

void mistake() { weft::Tensor<float, 9> x; }
