// error: static extents do not broadcast
#include <weft/weft.hpp>

void mistake(weft::Shaped<float, 3>& a, weft::Shaped<float, 4>& b) { a = weft::where(a > 0, a, b); }
