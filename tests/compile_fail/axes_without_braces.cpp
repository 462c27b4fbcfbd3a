// error: several axes go in braces
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 4>& x) { weft::eval(weft::sum(x, 2, 3)); }
