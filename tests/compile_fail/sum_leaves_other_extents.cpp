// error: static extents do not broadcast
#include <weft/weft.hpp>

void mistake(weft::Shaped<float, 2, 3>& a) { a = a - weft::sum(a, weft::axis<1>); }
