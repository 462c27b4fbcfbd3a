// error: out of range
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { x = x / weft::var(x, weft::axis<-3>, weft::keepdims); }
