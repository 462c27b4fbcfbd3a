// error: tril and triu
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 1>& x) { x = weft::tril(x); }
