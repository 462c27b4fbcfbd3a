// error: batch extents do not broadcast
#include <weft/weft.hpp>

void mistake(weft::Shaped<float, 2, 4, 4>& a, weft::Shaped<float, 3, 4, 4>& b) { weft::eval(weft::matmul(a, b)); }
