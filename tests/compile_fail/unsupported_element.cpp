// error: element type
#include <weft/weft.hpp>

void mistake() { weft::Tensor<long double, 1> x; }
