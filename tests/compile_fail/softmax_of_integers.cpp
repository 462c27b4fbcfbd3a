// error: the elements must be floating
#include <weft/weft.hpp>

void mistake(weft::Tensor<int, 1>& x) { weft::argmax(weft::softmax(x)).item(); }
