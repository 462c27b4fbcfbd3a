// error: different static extents
#include <weft/weft.hpp>

void mistake(weft::Shaped<float, 2, 3>& a, weft::Shaped<float, 3, 2>& b) { a = b * 2; }
